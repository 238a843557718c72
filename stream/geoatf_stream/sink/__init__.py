"""From the forecasts topic to Parquet files, a folder for each hour."""
