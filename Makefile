PYTHON ?= python3
BIN := .venv/bin
# Many tests mostly wait for other processes, so more run at once than there are cores.
WORKERS ?= 4
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := $(SUDO) apt-get update && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends

SERVERS := postgresql prometheus redis-server
SYSTEM_PACKAGES := $(SERVERS) chromium fonts-noto-cjk fonts-noto-core gcc libc6-dev poppler-utils
SYSTEM_PACKAGES += gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-tools
SYSTEM_PACKAGES += gir1.2-gst-rtsp-server-1.0 python3-gi
MISSING = $(strip $(foreach package,$(SYSTEM_PACKAGES),\
	$(if $(filter installed,$(shell dpkg-query -Wf '$${db:Status-Status}' $(package) 2>/dev/null)),,$(package))))

# The tests start hundreds of processes, and each would compile our source again.
unexport PYTHONDONTWRITEBYTECODE

LINTS := lint-style lint-imports lint-types lint-playbooks
.PHONY: demo test pytest test-slow test-install test-deploy drill lint $(LINTS) pins check-pins system-packages

demo: .venv/base-installed
	@exec $(BIN)/rollsight demo $(ARGS)

test: system-packages .venv/test-installed
	@$(MAKE) --no-print-directory --jobs=2 --keep-going pytest lint

pytest: .venv/test-installed
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: system-packages .venv/test-installed
	$(PYTEST) -m slow $(ARGS)

test-install: PYTHONS ?= python3.10 python3.14
test-install: SYSTEM_PACKAGES = git
test-install: system-packages .venv/test-installed
	ROLLSIGHT_PYTHONS="$(PYTHONS)" $(BIN)/pytest -v tests/install/matrix.py $(ARGS)

test-deploy: SYSTEM_PACKAGES = debootstrap iproute2 openssh-client systemd-container
test-deploy: system-packages .venv/test-installed check-pins
	$(if $(SUDO),sudo --preserve-env env "PATH=$$PATH") $(BIN)/pytest --maxfail=2 -v tests/deploy/fleet/whole_fleet.py $(ARGS)

drill: system-packages .venv/test-installed
	$(BIN)/python -m benchmarks.drill $(ARGS)

lint: $(LINTS)

lint-style: .venv/test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

lint-imports: .venv/test-installed
	$(BIN)/lint-imports --no-logo

lint-types: .venv/test-installed
	$(BIN)/mypy

lint-playbooks: .venv/test-installed
	cd deploy/ansible && PATH="$(abspath $(BIN)):$$PATH" ansible-lint -q

pins: .venv/test-installed
	$(BIN)/python -m deploy.pinning write

check-pins: .venv/test-installed
	$(BIN)/python -m deploy.pinning check

# Debian starts each server that it installs, Prometheus on every address, and the tests start their own.
system-packages: NEW_SERVERS = $(filter $(SERVERS),$(MISSING))
system-packages:
ifeq ($(shell command -v apt-get),)
	@echo "This system has no apt. The tests need its versions of: $(SYSTEM_PACKAGES)"
else
	$(if $(MISSING),$(APT_INSTALL) $(MISSING))
	$(if $(and $(NEW_SERVERS),$(wildcard /run/systemd/system)),$(SUDO) systemctl disable --now $(NEW_SERVERS))
endif

$(BIN)/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
		echo "Installing $(notdir $(PYTHON))-venv, since $(PYTHON) cannot make a virtual environment yet."; \
		$(APT_INSTALL) $(notdir $(PYTHON))-venv; }
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/test-installed: pyproject.toml | $(BIN)/pip
	NVIDIA_TENSORRT_DISABLE_INTERNAL_PIP=1 $(BIN)/pip install --editable '.[deploy,gige,postgres,train,test]'
	touch $@ .venv/base-installed
