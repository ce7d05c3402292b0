"""Public corpora are known by their file names, so they keep their credit in any layout."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class PublicCorpus:
    stem: str  # a regular expression, whose groups are fields of the clip
    credit: str
    licence: str
    acted: bool
    # By their codes. With these, `readers.public` reads the corpus.
    emotions: dict[str, str] = field(default_factory=dict)
    tables: tuple[str, ...] = ()  # that it comes with, on its clips or its speakers
    more: Callable[[dict[str, str]], dict[str, str]] = lambda _: {}  # fields that follow from those
    place: str = ""  # what a clip's path must show too, where anybody might use such a stem


def _codes(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


NO_USER = "d14a028c2a3a2bc9476102bb288234c415a2b01f828ea62ac5b3e42f"  # SHA-224 of no text
ORDINARY = {"": "neutral"}  # read speech, whose names hold no emotion
KALDI_TABLES = ("wav.scp", "text", "spk2gender", "spk2age")
PUBLIC = {
    "ravdess": PublicCorpus(
        r"03-0[12]-0[1-8](-0[12]){3}-(0[1-9]|1\d|2[0-4])",
        "RAVDESS (Livingstone and Russo, 2018)", "CC BY-NC-SA 4.0", True,
    ),
    "nemo": PublicCorpus(
        r"[A-Z]{2}\d_(anger|fear|happiness|neutral|sadness|surprised)_\d+",
        "nEMO (Christop, 2024)", "CC BY-NC-SA 4.0", True, tables=("data.tsv",),
    ),
    "demos": PublicCorpus(
        r"(NP_|PR_)?[fm]_\d\d_(col|dis|gio|pau|rab|sor|tri|neu)\d\d[abc]",
        "DEMoS (Parada-Cabaleiro, Costantini, Batliner, Schmitt and Schuller, 2020)",
        "the DEMoS licence agreement", False,
    ),
    "banglaser": PublicCorpus(
        r"0[13]-01-(?=0[125]-01|0[34]-02)(?P<emotion>..)-..-(?P<sentence>0[1-3])-0[1-3]-"
        r"(?P<speaker>[0-3]\d)",
        "BanglaSER (Das et al., 2022)", "CC BY 4.0", True,
        _codes("01=happiness 02=sadness 03=anger 04=surprise 05=neutral"),
        more=lambda own: {"gender": "m" if int(own["speaker"]) % 2 else "f"},
    ),
    "crema-d": PublicCorpus(
        r"(?P<speaker>10\d\d)_(?P<sentence>[A-Z]{3})_(?P<emotion>ANG|DIS|FEA|HAP|NEU|SAD)_"
        r"(?P<level>LO|MD|HI|XX?)",
        "CREMA-D (Cao et al., 2014)", "ODbL", True,
        _codes("ANG=anger DIS=disgust FEA=fear HAP=happiness NEU=neutral SAD=sadness"),
        ("VideoDemographics.csv", "summaryTable.csv", "tabulatedVotes.csv"),
    ),
    "emodb": PublicCorpus(
        r"(?P<speaker>0[389]|1[0-6])(?P<sentence>[ab][01]\d)(?P<emotion>[WLEAFTN])[a-f]",
        "EmoDB (Burkhardt et al., 2005)", "CC0 or CC BY 4.0, by its source", True,
        _codes("W=anger L=boredom E=disgust A=fear F=happiness T=sadness N=neutral"),
        more=lambda own: {"gender": "m" if own["speaker"] in "03 10 11 12 15" else "f"},
    ),
    "emospeech": PublicCorpus(
        r"(?P<sentence>[a-z]+)-(?P<environment>[a-z ]+)-(?P<emotion>angry|calm|fearful|happy|None)-"
        r"[^-]+-(?P<speaker>[0-9a-f]{56})",
        "EmoSpeech (Banga et al., 2019)", "CC BY-NC-SA 4.0", True,
        _codes("None=unlabelled"),
        more=lambda own: {
            "speaker": own["speaker"].replace(NO_USER, "unknown"),
            # The keyword `background` means that no word is spoken.
            "emotion": "unlabelled" if own["sentence"] == "background" else own["emotion"],
        },
    ),
    "emotiontts": PublicCorpus(
        r"(?P<speaker>em[abfgh]|ne[a-ek-o])00(?P<emotion>(?!000)[0-3]\d\d|400)",
        "EmotionTTS (KAIST and Selvas AI)", "CC BY-NC-SA 4.0, for research", True,
        {
            f"{number + 1:03}": ("neutral", "happiness", "anger", "sadness")[number // 100]
            for number in range(400)
        },
        more=lambda own: {"gender": "f" if own["speaker"][2] <= "e" else "m"},
    ),
    "speechocean762": PublicCorpus(
        r"0(?P<speaker>\d{4})\d{4}",
        "speechocean762 (Zhang et al., 2021)", "free for commercial and other use", False,
        ORDINARY,
        tuple(f"{part}/{name}" for part in ("train", "test") for name in KALDI_TABLES),
        place=r"/SPEAKER(\d{4})/0\1\d{4}\.|(?i:speechocean)",
    ),
    "librispeech": PublicCorpus(
        r"(?P<speaker>[1-9]\d{1,3})-(?P<chapter>\d{1,6})-0\d{3}",
        "LibriSpeech (Panayotov et al., 2015)", "CC BY 4.0", False,
        ORDINARY,
        ("SPEAKERS.TXT", "*.trans.txt"),
        place=r"/(\d+)/(\d+)/\1-\2-\d{4}\.flac$|(?i:librispeech)",
    ),
    "emotale": PublicCorpus(
        r"(?P<language>DK|EN)_(?P<speaker>\d{3})_(?P<emotion>[ABHNS])_(?P<sentence>\d)",
        "EmoTale (Technical University of Denmark, 2025)",
        "its authors' terms: cite the paper", True,
        _codes("A=anger B=boredom H=happiness N=neutral S=sadness"),
        ("speaker_info.csv", "annotations.csv"),
    ),
    "tess": PublicCorpus(
        # One copy writes some names as `9testOAF_young_fear4`.
        r"(?:\d+test)?(?P<speaker>OAF?|YAF)_(?P<sentence>[a-z]+)_"
        r"(?P<emotion>angry|disgust|fear|happy|neutral|ps|sad)\d{0,2}",
        "TESS (Pichora-Fuller and Dupuis)", "CC BY-NC-ND 4.0", True,
        _codes("ps=surprise"),
        more=lambda own: {"speaker": own["speaker"].ljust(3, "F"), "gender": "f"},
    ),
    "turev-db": PublicCorpus(
        r"(?P<speaker>1157|1234|1358|1984|6783|7895)_(?P<emotion>hl|kz|mt|sk)_(?P<sentence>\w+)",
        "TurEV-DB (Canpolat et al., 2020)", "CC BY-NC-ND 4.0", True,
        _codes("hl=sadness kz=anger mt=happiness sk=calm"),
    ),
    "urdu": PublicCorpus(
        r"(?P<speaker>S(?P<gender>[MF])\d+)_F\d+_(?P<emotion>[AHNS])\d+",
        "URDU (Latif et al., 2018)", "for research only", False,
        _codes("A=anger H=happiness N=neutral S=sadness"),
    ),
}  # fmt: skip
PUBLIC_CASTS = set(PUBLIC)
GENERATED = re.compile(r"generated_voice\d+_[a-z]+_\d+")
ALIKE = ("ravdess", "banglaser")  # many names could be of either, with other emotions
TELLING_EMOTIONS = 4


def stems_of(name: str, stems: Iterable[str]) -> set[str]:
    return set(filter(re.compile(PUBLIC[name].stem).fullmatch, stems))


def corpora_among(files: Collection[Path], kind: str = "") -> dict[str, set[str]]:
    """The stems of each public corpus. Those that could be of two are left out, or go by `kind`."""
    stems = {file.stem for file in files}
    found = {name: own for name in PUBLIC if (own := stems_of(name, stems))}
    for name in [name for name in found if PUBLIC[name].place and name != kind]:
        paths = (file.as_posix() for file in files if file.stem in found[name])
        if not any(map(re.compile(PUBLIC[name].place).search, paths)):
            del found[name]
    ravdess, bangla = (found.pop(name, set()) for name in ALIKE)
    # BanglaSER has each emotion at one intensity: strong for two, and normal for the other three.
    if bangla - ravdess or (
        bangla == ravdess and len({stem[6:8] for stem in bangla}) >= TELLING_EMOTIONS
    ):
        found["banglaser"] = bangla
    if ravdess - bangla:
        found["ravdess"] = ravdess
    if bangla and kind in ALIKE and not found.keys() & set(ALIKE):
        found[kind] = bangla
    return found


def known_origin(files: Collection[Path], kind: str = "") -> dict[str, Any]:
    """The fields of an `Origin`. One clip of a public corpus is enough to bring its terms."""
    stems, found = {file.stem for file in files}, corpora_among(files, kind)
    credits = [PUBLIC[name].credit for name in found]
    origin: dict[str, Any] = {}
    if any(map(GENERATED.fullmatch, stems)):
        credits.append("speech generated by affetto")
        origin["demo"] = True
    if found:
        origin["licence"] = "; ".join(dict.fromkeys(PUBLIC[name].licence for name in found))
        origin["acted"] = any(PUBLIC[name].acted for name in found)
    # Only a corpus with no other clips is sure to have no other speakers.
    origin["cast"] = next((name for name, own in found.items() if own == stems), "")
    return origin | {"credit": "; ".join(credits)}
