from dataclasses import replace

import pytest

from emotion.data.audit import Audit
from emotion.data.confounds import confounds
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources.demo import EMOTIONS
from emotion.data.voice import speak
from emotion.frontends import MFCC
from tests.data.copying import RATE, WHOLE_COPIES, encoded, through


def stored(*coding, **options):
    return lambda samples: encoded(samples, *coding, **options)


plain = stored("wav", "pcm_s16le")
FORMS = {
    "sample rate: 100% of 'sadness' is at 8,000 Hz": stored("wav", "pcm_s16le", 8000),
    "codec: 100% of 'sadness' is coded as mp3": stored("mp3", "libmp3lame", RATE, 64000),
    "codec: 100% of 'sadness' is coded as pcm_mulaw": stored("wav", "pcm_mulaw"),
    "channel count: 100% of 'sadness' is in 2 channels": stored("wav", "pcm_s16le", layout="stereo"),
    "bandwidth: 100% of 'sadness' is cut off below 4,": lambda samples: plain(
        through("wav", "pcm_s16le", 8000)(samples)
    ),
}


def audited(folder, form_of):
    utterances = []
    for label in ("anger", "neutral", "sadness"):
        for take in range(6):
            utterances.append(Utterance(folder / f"{label}{take}", label))
            utterances[-1].path.write_bytes(form_of(label, take)(speak(EMOTIONS[label], 0.6, len(utterances))))
    audit = Audit(Manifest("made up", tuple(utterances)))
    assert len(list(audit.read(range(18), MFCC()))) == 18
    return audit


@pytest.mark.parametrize("cause", FORMS)
def test_a_class_in_a_form_of_its_own_is_named_with_the_cause(tmp_path, cause):
    audit = audited(tmp_path, lambda label, take: FORMS[cause] if label == "sadness" else plain)
    (caution,) = audit.confounds
    assert caution.startswith(f"The classes differ in {cause}")
    assert caution in audit.cautions()


def test_forms_that_all_classes_share_are_no_cause(tmp_path):
    assert not audited(tmp_path, lambda label, take: [plain, *FORMS.values()][take]).confounds


@pytest.mark.parametrize("copy", WHOLE_COPIES)
def test_nor_is_a_cut_off_that_all_have(tmp_path, copy):
    assert not audited(tmp_path, lambda label, take: lambda samples: plain(WHOLE_COPIES[copy](samples))).confounds


def test_nor_is_another_lossless_format(tmp_path):
    assert not audited(tmp_path, lambda label, take: stored("flac", "flac") if label == "anger" else plain).confounds


def test_corpora_may_differ_in_form_and_in_their_mix_of_classes(tmp_path):
    narrow = stored("wav", "pcm_s16le", 8000)
    audit = audited(tmp_path, lambda label, take: narrow if label == "sadness" else plain)
    utterances, clips = audit.manifest.utterances, audit.usable_clips()
    apart = [replace(each, corpus="phone" if each.label == "sadness" else "lab") for each in utterances]
    assert not confounds(apart, clips)
    within = [replace(each, corpus="phone" if each.label == "anger" else "lab") for each in utterances]
    assert confounds(within, clips)[0].startswith("The classes of lab differ in sample rate")
