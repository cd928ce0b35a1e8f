"""Import: from files, streams and Python objects to committed parts."""
