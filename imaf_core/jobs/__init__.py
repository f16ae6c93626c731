"""The jobs that the dock, Processing, the CLI and the Python API all build and run."""

from __future__ import annotations

from .base import Job, Source
from .detection import DemoJob, DetectJob, DetectSettings, ModelsJob, PlanJob, ThresholdJob
from .results import BatchJob, DoctorJob, ReportJob, ZonesJob
from .training import AssessJob, EvaluateJob, ImproveJob, TrainJob

JOBS: dict[str, type[Job]] = {
    job.command: job
    for job in (
        DetectJob,
        PlanJob,
        ThresholdJob,
        DemoJob,
        ModelsJob,
        BatchJob,
        ZonesJob,
        ReportJob,
        DoctorJob,
        TrainJob,
        ImproveJob,
        EvaluateJob,
        AssessJob,
    )
}

__all__ = ["JOBS", "DetectSettings", "Job", "Source"]
