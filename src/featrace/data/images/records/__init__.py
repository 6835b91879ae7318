"""Sources whose rows hold the images themselves: Parquet files, and objects in Python."""
