"""The values: change sets, revisions, encryption and publishing, and the features on them."""
