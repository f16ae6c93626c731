"""The cards that the bundled models are saved with. Their texts stand here so that they are translated."""

from __future__ import annotations

from ..cards import ModelCard
from ..messages import Message

_RGB = ("red", "green", "blue")
SENTINEL2_BANDS = (
    "blue",
    "green",
    "red",
    "rededge1",
    "rededge2",
    "rededge3",
    "nir",
    "nir08",
    "swir1",
    "swir2",
)

_TERMS = Message(
    "academic and other non-commercial research only, under the terms of LEVIR-CD, Google Earth, "
    "SZTAKI AirChange and OSCD (CC BY-NC-SA), not under the code's licence"
).template
_URBAN_TITLE = Message("Urban change").template
_URBAN_FINDS = Message("new and demolished buildings, roads and building sites").template
_URBAN_IGNORES = Message("crops, seasons, fires, floods and other natural change").template
_URBAN_DATA = Message(
    "OSCD's 14 training cities (Daudt, Le Saux, Boulch and Gousseau, 2018; modified Copernicus data), after "
    "ImageNet, LEVIR-CD (Chen and Shi, 2020) and SZTAKI AirChange (Benedek and Szirányi, 2008 and 2009)"
).template

CARDS = {
    card.name: card
    for card in (
        ModelCard(
            "buildings",
            "imaf-fast",
            _RGB,
            pixel_size=0.5,
            finest_pixel_size=0.24,
            enlarge_above=0.8,
            coarsest_pixel_size=1.0,
            title=Message("Buildings").template,
            finds=Message("new and demolished buildings").template,
            ignores=Message("roads, vehicles, earthworks, vegetation, seasons and repainted roofs").template,
            imagery=Message(
                "colour imagery from aircraft, drones or satellites, with pixels up to 1 m"
            ).template,
            smallest_change=Message("a building of about 60 m² at 0.5 m; most sheds are missed").template,
            training_data=Message(
                "36 pairs of LEVIR-CD (Chen and Shi, 2020), unchanged ground from SZTAKI AirChange (Benedek "
                "and Szirányi, 2008 and 2009) and drawn buildings, after ImageNet. Most of those pairs "
                "are from LEVIR-CD's official test split, so this model cannot be scored on that split"
            ).template,
            terms=Message(
                "academic and other non-commercial research only, under the terms of LEVIR-CD, "
                "Google Earth and SZTAKI AirChange, not under the code's licence"
            ).template,
        ),
        ModelCard(
            "aerial",
            "imaf-fast",
            _RGB,
            pixel_size=1.5,
            finest_pixel_size=1.2,
            enlarge_above=2.4,
            coarsest_pixel_size=4.0,
            title=Message("Land use").template,
            finds=Message("building, groundwork, fresh ploughing and planting").template,
            ignores=Message("light, shadows and most seasonal change in crops").template,
            imagery=Message("colour imagery with pixels of 1 to 4 m").template,
            smallest_change=Message("about 600 m² at 1.5 m").template,
            training_data=Message(
                "11 pairs of SZTAKI AirChange (Benedek and Szirányi, 2008 and 2009), after ImageNet, "
                "LEVIR-CD (Chen and Shi, 2020) and OSCD (Daudt, Le Saux, Boulch and Gousseau, 2018)"
            ).template,
            terms=_TERMS,
        ),
        *(
            ModelCard(
                name,
                "imaf-fast",
                bands,
                pixel_size=10.0,
                finest_pixel_size=6.0,
                enlarge_above=16.0,
                coarsest_pixel_size=20.0,
                title=_URBAN_TITLE,
                finds=_URBAN_FINDS,
                ignores=_URBAN_IGNORES,
                imagery=imagery.template,
                smallest_change=Message("about 2.5 ha at 10 m").template,
                training_data=_URBAN_DATA,
                terms=_TERMS,
            )
            for name, bands, imagery in (
                ("satellite-rgb", _RGB, Message("colour satellite imagery with pixels of 4 to 20 m")),
                ("sentinel2", SENTINEL2_BANDS, Message("Sentinel-2 L1C or L2A, with its 10 and 20 m bands")),
            )
        ),
    )
}
