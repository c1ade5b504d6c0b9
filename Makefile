PYTHON ?= python3
BIN := .venv/bin
# Many tests mostly wait for other processes, so more run at once than there are cores.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

SYSTEM_PACKAGES := chromium fonts-noto-cjk fonts-noto-core gcc libc6-dev poppler-utils postgresql prometheus redis-server
SYSTEM_PACKAGES += gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-tools

.PHONY: demo test test-slow lint drill test-deploy pins check-pins system-packages mediamtx

demo: .venv/base-installed
	@exec $(BIN)/rollsight demo $(ARGS)

test: lint system-packages mediamtx
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: .venv/test-installed system-packages mediamtx
	$(PYTEST) -m slow $(ARGS)

lint: .venv/test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd deploy/ansible && PATH="$(abspath $(BIN)):$$PATH" ansible-lint -q

drill: .venv/test-installed system-packages
	$(BIN)/python -m benchmarks.drill $(ARGS)

test-deploy: SYSTEM_PACKAGES = debootstrap iproute2 openssh-client systemd-container
test-deploy: .venv/test-installed system-packages check-pins
	$(if $(SUDO),sudo --preserve-env env "PATH=$$PATH") $(BIN)/pytest --maxfail=2 -v tests/deploy/fleet/whole_fleet.py $(ARGS)

pins: .venv/test-installed
	$(BIN)/python -m deploy.pinning write

check-pins: .venv/test-installed
	$(BIN)/python -m deploy.pinning check

system-packages:
	@dpkg -s $(SYSTEM_PACKAGES) >/dev/null 2>&1 || \
		{ $(SUDO) apt-get update && $(SUDO) apt-get install -y $(SYSTEM_PACKAGES); }

# The RTSP server that the camera tests read from. Debian has none.
mediamtx: | $(BIN)/pip
	@command -v mediamtx >/dev/null || test -x .venv/mediamtx/bin/mediamtx || \
		micromamba create -y -q -p "$(abspath .venv/mediamtx)" -c conda-forge mediamtx || \
		{ echo "Put mediamtx on the PATH, or install micromamba to fetch it."; exit 1; }

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/test-installed: pyproject.toml | $(BIN)/pip
	NVIDIA_TENSORRT_DISABLE_INTERNAL_PIP=1 $(BIN)/pip install --editable '.[deploy,gige,postgres,train,test]'
	touch $@ .venv/base-installed
