"""From a user's scene file to its storeys: up axis, unit, floors and the cache."""
