"""The segmentation of "Live Video Montage with a Rotating Camera" (Dong et al. 2009), section 3."""
