"""`octmonai view`: one page for any file, folder or stream, served to this machine alone."""
