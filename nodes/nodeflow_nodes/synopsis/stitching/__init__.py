"""Section 4.3: shifting and deforming the assembled parts until their boundaries coincide."""
