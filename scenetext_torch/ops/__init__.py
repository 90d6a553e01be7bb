"""Operations on images, regions and boxes that all methods share."""
