"""Formats that teams already have. Each module says whether it `recognises` a document, and can `read` it."""
