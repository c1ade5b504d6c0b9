"""Stage 2: a frozen DINOv2-small, and a few statistics of the article, confirm what the screener flags."""
