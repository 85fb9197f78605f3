"""`trajeval demo` with the recorded runs that it sends, and the files of `trajeval init`."""
