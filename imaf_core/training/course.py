"""A training from checked labels to a saved model: cache, split, search, fit, draw and save."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

from ..cards import ModelCard, model_path
from ..errors import Cancelled, InputError
from ..events import Feedback
from ..jobs.training import TrainJob
from ..messages import Message
from ..models.normalisation import SCENE
from ..networks import NETWORKS, ChangeNetwork
from ..tables import write_table
from . import figures
from .budget import SEARCHING, Budget
from .cache import Cached, Store, cache_pieces, in_reading_order
from .datasets import DataSet
from .labels import Labels
from .loop import fit
from .recipes import Recipe, get_recipe
from .resuming import Run
from .search import cross_validate, parse_grid
from .splits import FOLDS, Split, Units
from .starting import network_on_bands, new_network
from .survey import Piece
from .validation import Score
from .workshop import ModelFile, joined, training_device

_LEAST_SCENES = 3  # holding out one of two would halve what there is to learn from
_SAVING_SECONDS = {"imaf-fast": 2.5, "imaf": 5.0, "ccsnet": 7.0}


class Course:
    def __init__(
        self,
        job: TrainJob,
        data: DataSet,
        card: ModelCard,
        start: ModelCard | None,
        file: ModelFile,
        budget: Budget,
        feedback: Feedback,
    ) -> None:
        self.job, self.data, self.start = job, data, start
        self.file, self.budget, self.feedback = file, budget, feedback
        self.device = training_device(job.device, job.threads)
        self.store = Store(file.resume)
        recipe = get_recipe(job.recipe if job.recipe != "auto" else "fine-tune" if start else "default")
        self.recipe = dataclasses.replace(
            recipe, learning_rate=job.learning_rate or recipe.learning_rate, batch=job.batch or recipe.batch
        )
        network = start.network if start else recipe.network if job.network == "auto" else job.network
        if start:
            normalisation = start.normalisation if start.bands == card.bands else SCENE
        else:  # CLAHE works tile by tile, so only a network that detects in tiles can have it
            normalisation = recipe.normalisation(card.bands) if NETWORKS[network].tiling.tile else SCENE
        self.card = dataclasses.replace(card, network=network, normalisation=normalisation)

    def run(self, pieces: list[Piece], labels: Labels, state: Path) -> dict[str, Any]:
        self.feedback.note("Running on {device}.", device=self.device.upper())
        cached = self._cache(in_reading_order(pieces), labels)
        self.budget.remember(state)
        split = self._split(cached)
        labelled = [(piece.window, piece.changed, piece.known) for piece in pieces]
        search = self._search(cached, self.file.state_of(state.name, labelled))
        recipe = dataclasses.replace(self.recipe, **search[0]["settings"]) if search else self.recipe

        network = self._network()
        patches = figures.sample_patches(split.train, recipe, self.card)
        figures.draw_patches(self.file.folder / "patches.png", patches, self.card.bands)
        self.feedback.stage(Message("Training"), SEARCHING if search else 0.03, 0.98)
        minutes = self.budget.minutes_left(reserved_seconds=_SAVING_SECONDS[self.card.network])
        run = self._fit(network, recipe, split, minutes, self.feedback, state.with_suffix(".weights"))
        if not run.steps:
            raise Cancelled
        if self.start and run.best and not run.best_step:
            self.feedback.warn(
                "The starting model stayed the best, so its weights were kept. Label more, or train longer."
            )

        card = self.file.save(network, self._final_card(recipe, run, search))
        figures.draw_curves(self.file.folder / "curves.png", run.history)
        figures.draw_features(self.file.folder / "features.png", network, patches, card.bands)
        columns = list(dict.fromkeys(name for point in run.history for name in point))
        write_table(self.file.folder / "curves.csv", columns, run.history)
        return {
            "path": str(self.file.path),
            "folder": str(self.file.folder),
            "name": card.name,
            "bands": card.bands,
            "threshold": card.threshold,
            "validation": _figures(run.best),
            "start": _figures(run.start),
            "validated_on": sorted({scene.name for scene in split.validation}),
            "search": search,
            "steps": run.steps,
            "stopped": run.stopped,
            "seconds": round(self.budget.seconds, 1),
        }

    def _cache(self, pieces: list[Piece], labels: Labels) -> list[Cached]:
        self.feedback.stage(Message("Reading the imagery"), 0, 0)
        cached = cache_pieces(
            pieces, self.card, labels, self.store, self.feedback, self.job.align, self.budget
        )
        self.budget.warn_of_unread_data(self.feedback)
        learnt = [entry for entry in cached if entry.piece.pair.split == "train"]
        if not any((entry.scene.label == 1).any() for entry in learnt):
            raise InputError(
                "The changes in {label} lie where the imagery has no data. Check its nodata and masks.",
                label=learnt[0].piece.pair.shown_label,
            )
        return cached

    def _split(self, cached: list[Cached]) -> Split:
        given = Split(*([c.scene for c in cached if c.piece.pair.split == name] for name in ("train", "val")))
        if any((scene.label == 1).any() for scene in given.validation):
            return given
        units = Units(cached, _LEAST_SCENES)
        split = units.usual_split(self.store)
        if not split.validation:
            self.feedback.warn("The labels hold too little change to validate on. Label more changes.")
        elif units.by_scene:
            names = sorted({scene.name for scene in split.validation})
            self.feedback.note("Validating on {names}.", names=", ".join(names[:6]) + "…" * (len(names) > 6))
        else:
            self.feedback.note("Validating on a fifth of the labelled ground, held out in blocks.")
        return split

    def _search(self, cached: list[Cached], journal: Path) -> list[dict[str, Any]]:
        if not (self.job.search or self.job.cross_validate):
            return []
        self.feedback.stage(Message("Cross-validating"), 0.03, SEARCHING)
        return cross_validate(
            parse_grid(self.job.search),
            self.recipe,
            Units([entry for entry in cached if entry.piece.pair.split == "train"], FOLDS),
            self.store,
            lambda *trial: self._fit(self._network(quiet=True), *trial),
            self.budget.minutes_left(SEARCHING),
            journal,
            self.feedback,
        )

    def _network(self, quiet: bool = False) -> ChangeNetwork:
        job, card = self.job, self.card
        if job.init:
            return network_on_bands(model_path(job.init), card.bands)
        switches = {
            "channel": job.channel_attention,
            "spatial": job.spatial_attention,
            "position": job.position_attention,
        }
        return new_network(
            card.network,
            card.bands,
            job.seed,
            self.recipe.imagenet,
            None if quiet else self.feedback,
            **(switches if card.network == "ccsnet" else {}),
        )

    def _fit(
        self,
        network: ChangeNetwork,
        recipe: Recipe,
        split: Split,
        minutes: float | None,
        feedback: Feedback,
        state: Path | None = None,
    ) -> Run:
        return fit(
            network,
            split.train,
            split.validation,
            recipe,
            minutes=minutes,
            steps=self.job.steps,
            seed=self.job.seed,
            device=self.device,
            normalisation=self.card.normalisation,
            score_start=bool(self.start and state),
            state_path=state,
            feedback=feedback,
        )

    def _final_card(self, recipe: Recipe, run: Run, search: list[dict[str, Any]]) -> ModelCard:
        job, data, start, card = self.job, self.data, self.start, self.card
        own_data = data.credit or f"{data.name or 'own labels'} (pairs: {len(data.pairs)})"
        earlier_data = (
            start.training_data
            if start
            else "ImageNet"
            if self.recipe.imagenet and NETWORKS[card.network].imagenet_weights
            else ""
        )
        scale = f" at {card.pixel_size:.3g} m" if card.pixel_size else ""
        scores = {"validation": _figures(run.best), "start": _figures(run.start)}
        return dataclasses.replace(
            card,
            name=self.file.path.stem,
            threshold=run.best.threshold if run.best else card.threshold,
            title=job.finds or self.file.path.stem,
            finds=job.finds or Message("changes like those that it was trained on").template,
            ignores="",
            smallest_change="",
            imagery=", ".join(card.bands) + scale,
            training_data=joined(own_data, earlier_data),
            terms=joined(start.terms if start else "", data.terms),
            figures={
                f"{kind}_{name}": round(100 * own[name], 2)
                for kind, own in scores.items()
                for name in ("precision", "recall", "f1")
                if own and own[name] is not None
            },
            training={
                "recipe": recipe.name,
                "learning_rate": recipe.learning_rate,
                "batch": run.batch,
                **(search[0]["settings"] if search else {}),
                "seed": job.seed,
                "steps": run.steps,
                "init": start and start.name,
            },
        )


def _figures(score: Score | None) -> dict[str, Any] | None:
    return {**score.confusion.figures(), "threshold": score.threshold, "loss": score.loss} if score else None
