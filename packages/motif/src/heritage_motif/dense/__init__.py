"""Finding ornament from one look at a whole photo: feature maps, a locator and a region head."""
