"""The module that stored MLflow models name as their loader."""
