# The base bundle as it is.
[]
