"""From a user's own file to a georeferenced map: what `hsilib classify` does."""
