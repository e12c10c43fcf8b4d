"""Runs a job on one input: in a single pass, or in chunks, locally or on a cluster."""

import threading
import time
from itertools import count

from nodeflow.engine.farm.chunks import DEFAULT_CHUNK_LENGTH, ChunkStore, get_chunking_error
from nodeflow.engine.farm.executor import RemoteExecutor
from nodeflow.engine.farm.job import Job
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.render import Report, prepare_render, write_outputs
from nodeflow.engine.session import Session
from nodeflow.engine.static_evaluation import DeferredValueError
from nodeflow.errors import translate_os_errors
from nodeflow.sdk.clip import Timeline
from nodeflow.sdk.context import Listener


def run_single_input(
    job: Job,
    plan: ExecutionPlan,
    listener: Listener,
    cancel: threading.Event | None,
    cluster: RemoteExecutor | None = None,
) -> Report:
    """Renders in chunks if the job requests it and the plan supports it, or else in one pass."""
    with (
        Session(threads=job.threads, listener=listener) as session,
        prepare_render(session, plan, overwrite=job.overwrite),
    ):
        if job.resume or job.chunk or cluster:
            reason = get_chunking_error(plan)
            if not reason and (timeline_ref := plan.sinks[0].timeline):
                timeline = session.get_value(timeline_ref, cancel=cancel).timeline
                if chunks := _split_into_chunks(job, timeline):
                    return _render_chunks(job, plan, session, chunks, timeline, cancel, cluster)
                if timeline.length is None:
                    reason = "the clip's length is unknown"
                elif cluster:
                    reason = "all frames fit in one chunk. Use a smaller --chunk to distribute them"
            if reason and (job.chunk or cluster):
                listener.report_warning(f"The job runs locally in a single pass, because {reason}.")
        return write_outputs(session, plan, job.start, job.stop, live=job.live, cancel=cancel)


def _split_into_chunks(job: Job, timeline: Timeline) -> list[range]:
    """Returns the frame ranges of the chunks, or an empty list if one chunk would suffice.

    A resumable run of several frames uses even a single chunk, so that the partial files of a
    killed run are in a directory that the next run deletes.
    """
    frames = range(timeline.length or 0)[job.start : job.stop]
    chunk_length = job.chunk or DEFAULT_CHUNK_LENGTH
    if len(frames) <= (1 if job.resume else chunk_length):
        return []
    return [frames[index : index + chunk_length] for index in range(0, len(frames), chunk_length)]


def _render_chunks(
    job: Job,
    plan: ExecutionPlan,
    session: Session,
    chunks: list[range],
    timeline: Timeline,
    cancel: threading.Event | None,
    cluster: RemoteExecutor | None,
) -> Report:
    store, listener = ChunkStore.from_job(job, plan), session.listener
    if not job.resume:
        store.delete_chunks()
    elif corrupt_count := store.delete_corrupt_chunks(chunks):
        listener.report_warning(
            f"{corrupt_count} of the stored chunks failed the checksum test, and will be rendered "
            "again."
        )
    missing_chunks = [frames for frames in chunks if store.get_written_frames(frames) is None]
    if complete_count := len(chunks) - len(missing_chunks):
        listener.report_info(f"Resuming: {complete_count} of {len(chunks)} chunks are done.")
    frame_count = sum(map(len, chunks))
    progress_counter = count(frame_count - sum(map(len, missing_chunks)) + 1)
    report = Report(timings=session.timings)

    def advance_progress() -> None:
        listener.report_progress("", next(progress_counter), frame_count)

    with translate_os_errors():
        store.create_directories()
    try:
        if cluster and missing_chunks:
            cluster.check_workers(job, plan)
            deferred_steps = session.export_values(plan.sinks, store.value_cache, cancel=cancel)
            start_time, pending = time.perf_counter(), missing_chunks
            while pending:
                results = cluster.render_chunks(job, store, pending, set(deferred_steps), cancel)
                pending = []
                for frames, result in results:
                    if isinstance(result.error, DeferredValueError):
                        # The chunk requires a lazy value. Compute it once here, and retry.
                        pending.append(frames)
                        if step := deferred_steps.pop(result.error.key, None):
                            session.export_values([step], store.value_cache, cancel=cancel)
                        continue
                    report.add(result.unwrap_report(listener))
                    for _ in frames:
                        advance_progress()
        else:
            start_time = time.perf_counter()
            for frames in missing_chunks:
                store.render_chunk(session, plan, frames, cancel, advance_progress)
        with session.activate_context(cancel):
            store.join_chunks(plan, chunks, timeline)
    except BaseException:
        if any(map(store.get_written_frames, chunks)):
            listener.report_info(
                f"Completed chunks are kept in {store.directory.parent} for --resume."
            )
        else:
            store.delete_chunks()
        raise
    report.frames = sum(len(store.get_written_frames(frames) or ()) for frames in missing_chunks)
    report.seconds = time.perf_counter() - start_time
    report.record_reliability(store.load_unreliable_frames(chunks), frame_count, listener)
    store.delete_chunks_of_all_jobs()
    return report
