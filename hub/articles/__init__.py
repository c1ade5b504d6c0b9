"""The mill's articles: their colourways, their import and their learning."""
