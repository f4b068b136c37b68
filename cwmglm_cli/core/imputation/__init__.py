"""Fill missing values: once from the mixture, or many times by chained equations in its classes."""
