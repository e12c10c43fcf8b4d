"""The changes to names that graph files store. Entries are permanent: old files depend on them."""

from nodeflow import (
    InputRename,
    InstanceRename,
    Migration,
    NodeRename,
    OutputAddition,
    OutputRename,
    SettingRename,
)


def _rename_port(
    old_name: str, new_name: str, *, input_of: str = "", output_of: str = ""
) -> list[Migration]:
    """Declares a port's rename for the space-separated node types in `input_of` and `output_of`."""
    return [
        *(InputRename(node_type, old_name, new_name) for node_type in input_of.split()),
        *(OutputRename(node_type, old_name, new_name) for node_type in output_of.split()),
    ]


MIGRATIONS: list[Migration] = [
    # Changes since release 0.1.0.
    NodeRename("find_spot", "find_placement"),
    NodeRename("guard_mask", "validate_mask"),
    NodeRename("shrink", "downscale"),
    NodeRename("sight_subject", "snapshot_subject"),
    NodeRename("unmix", "estimate_foreground"),
    NodeRename("weigh_evidence", "compute_data_term"),
    *_rename_port(
        "evidence",
        "likelihood",
        input_of="compute_data_term edge_energy follow_scene remember_subject",
        output_of="compare_to_plate cut-subject",
    ),
    *_rename_port(
        "preference",
        "data_term",
        input_of="attenuated_energy check_colours edge_energy fill_holes tidy_mask",
        output_of="check_colours compute_data_term fill_holes subtract_background",
    ),
    *_rename_port("sighting", "snapshot", input_of="keep_copies", output_of="snapshot_subject"),
    *_rename_port("sightings", "snapshots", input_of="find_placement strobe_panorama"),
    *_rename_port(
        "sketch",
        "roto_keyframes",
        input_of="follow_curves partition-frames save_curves",
        output_of="read_parts",
    ),
    *_rename_port(
        "smear",
        "motion_blur",
        input_of="align_plate backdrop cloak insert remove_subject sample_edge",
        output_of="blur_plate find-subject fit-plate",
    ),
    *_rename_port("spot", "placement", input_of="insert", output_of="find_placement"),
    *_rename_port("thing", "object", input_of="insert", output_of="read_model"),
    SettingRename("read", "patience", "reconnect_timeout"),
    InstanceRename("insert-object", "sighting", "snapshot"),
    InstanceRename("strobe", "sighting", "snapshot"),
    InstanceRename("trail", "sighting", "snapshot"),
    InstanceRename("synopsis", "choices", "assembly_problem"),
    InstanceRename("synopsis", "joints", "stitching_problem"),
    OutputAddition("cut-subject", "cues"),
    OutputAddition("find-subject", "plate_reliability"),
    *(OutputAddition("partition-frames", name) for name in ("frames", "plates", "tubes")),
    *(OutputAddition("render-synopsis", name) for name in ("assembled", "layers")),
    OutputAddition("schedule-movements", "timing"),
    OutputAddition("validate_mask", "plate_reliability"),
]
