"""What each exported column means."""

from adheed.analytics.table import REASONS

DICTIONARY = {
    "ad": "The ad's id.",
    "group": "The value that the result is split by, or `all`.",
    "second": "The second of the ad, from 0. In a comparison, the other ad or group.",
    "n_exposed": "Exposures in which this second was shown.",
    "n_measured": "Of those, the ones that could be measured.",
    "n_attentive": "Of those, the attentive ones.",
    "share": "n_attentive ÷ n_measured. Blank if nobody was measured.",
    "low": "The lower end of the share's 95% Wilson interval.",
    "high": "Its upper end.",
    **{
        f"n_{reason.word}": f"Inattentive with the reason {reason.word}. A viewer can have several."
        for reason in REASONS
    },
    "name": "The ad's name, or the scene's.",
    "start_seconds": "Where the ad or scene starts.",
    "end_seconds": "Where it ends.",
    "exposures": "Exposures that showed any of it.",
    "attentive_share": "Each exposure's attentive share of its measured seconds, averaged.",
    "attentive_seconds": "Attentive seconds; in measures, their mean.",
    "first_lapse_seconds": "Seconds until half of viewers have lapsed (Kaplan–Meier). Blank if most never do.",
    "never_lapsed_share": "The share with no inattentive second by the end (Kaplan–Meier).",
    "longest_run_seconds": "Each exposure's longest run of attentive seconds, averaged.",
    "completion": "The share of exposures that showed the last second.",
    "steepest_drop_second": "The second with the largest fall in share.",
    "steepest_drop_reason": "The reason that grew most in it.",
    "mean_span_seconds": "The mean unbroken span of attention, ignoring breaks under 250 ms (Bâce et al.).",
    "first_span_seconds": "Each exposure's first such span, averaged over those that have one.",
    "longest_span_seconds": "Each exposure's longest, averaged likewise.",
    **{
        f"shifts_{a}_to_{b}": f"Shifts of attention from {a} to {b}, for each exposure. `away` is any inattention."
        for a in ("unmeasured", "away", "screen")
        for b in ("unmeasured", "away", "screen")
        if a != b
    },
    "focus_on_screen_share": "The share of exposures that were attentive for most of their measured time.",
    "first": "One of the two ads that are compared; or with an `ad`, of its two groups.",
    "first_people": "People in it.",
    "second_people": "People in the other.",
    "people_in_both": "People in both, who are their own control.",
    "first_share": "Its mean attentive share.",
    "second_share": "The other's.",
    "difference": "first_share less second_share. `low` and `high` hold for all pairs together, at 95%.",
    "answer": "first_higher, second_higher, no_detectable_difference, or too_few_people below five.",
    "participant": "Your id for the participant.",
    "session": "adheed's id for their visit.",
    "exposure": "The viewing's number in its session, from 1.",
    "position": "The ad's place among the session's ads, from 1.",
    "viewing": "1 for the first viewing of the ad.",
    "device": "desktop or mobile.",
    "quality": "How well the viewer could be measured: good, fair or poor.",
    "quality_reasons": "Why it is not good.",
    "gaze_validity": "The share of the viewed time in which the eyes could be read.",
    "calibrated": "Whether the viewer looked at the target first.",
    "exposed_seconds": "Seconds of the ad that were shown.",
    "measured_seconds": "Of those, the ones that could be measured.",
    "segment.FIELD": "The participant's segments.",
    "state": "attentive, inattentive or unmeasured.",
    "reasons": "Why the second is inattentive, separated by spaces.",
    "cause": "Why it is unmeasured.",
    "model_version": "A digest of the fitted models.",
    "profile_version": "A digest of the thresholds.",
    "versions": "The models and thresholds that the exposures were scored with.",
    "left_out": "Exposures that do not count, by rule. The exposures and seconds tables leave nobody out.",
}
