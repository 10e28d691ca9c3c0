"""What all routes share: authentication, parsing, paging, problems and change sets."""
