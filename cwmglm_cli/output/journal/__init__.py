"""One table for a journal, with classes and models side by side."""
