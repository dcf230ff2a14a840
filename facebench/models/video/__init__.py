"""From photos and video to names: finders, recognisers, galleries, and tracking with them."""
