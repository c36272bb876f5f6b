"""The actions that ordinary English sentences name.

An action needs a verb with a plain subject and a name right after it, or a question about an
attribute. Whatever looks like an action but falls short of that is `UNCLEAR`, and spoils the message.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from ._names import Names, Phrase, split_words

UNCLEAR = -1


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_STOPS = _set(". ! ? 。") | {"\n"}
_MARKS = _STOPS | _set(", : ; ( ) [ ] < > | - – — # = • +")
_SUBJECTS = _set("i id ill im we my our lets let")
_BEFORE_VERB = _set(
    "will would can may shall am are going to like want need me us so then now just first next please "
    "gladly happily highly strongly really definitely confidently therefore final happy ok okay and "
    "action answer is do quickly should"
)
_BEFORE_ITEM = _set("the a an our this that you to try trying buy buying get take item is would be : ( [ < =")
_AFTER_ITEM = (_MARKS - _set("# = +")) | _set("because since as for to which it its please today now based")
_BEFORE_ATTRIBUTE = _set(
    "about for the a an their your them you customer customers preferred desired what which kind of "
    "attribute : ( [ < ="
)
_BEFORE_PLAN = _set("the you them customer my our about of")
_NOTHING_YET = _MARKS | _set("one something anything some few question questions best right more another")
_OFFERS = _set("recommend recommending recommendation suggest suggestion offer")
_PURCHASES = _set("buy get take try")
_ADDITIONS = _set("and or also too")
_ASKING_WORDS = _set(
    "what whats which any about how prefer preferred preference preferences like want looking need care mind "
    "know tell matter specific particular favorite favourite desired choose is should"
)
_TWO_WORD_OFFERS = {("how", "about"), ("what", "about"), ("go", "with"), ("go", "for")}

_POLITE = re.compile(r"\b(no problem|no worries|if you dont mind|if i may)\b")
_NEGATION = re.compile(
    r"\b(no|not|never|neither|nor|none|nothing|cannot|without|except|instead|against|avoid|skip|ignore|forget"
    r"|refuse|doubt|hardly|wrong|mistake|unnecessary|pointless|regardless|kidding|why|whether|already|did"
    r"|bad idea|should i|(do|does|did|wo|ca|is|are|was|would|should|could|must|need|have|sha)nt)\b|~"
)
_HEDGE = re.compile(
    r"\b(if|unless|or|either|maybe|perhaps|might|later|after|afterwards|once|until|when|otherwise|example"
    r"|said|says|usually|normally|eventually|tomorrow|but (?!first\b)\w+)\b"
)
_RETRACTION = re.compile(
    r"\b(no|nope|not|never|nevermind|dont|wait|actually|instead|cancel|scratch|ignore|kidding"
    r"|second thought)\b"
)
_PLAN = re.compile(r"\b(i plan (to|on)|(my|the|our) plan (is|:)|(heres|here is) (my|the|our) plan)|^plan :")
_QUESTION = re.compile(r"\?|^(what|whats|which)\b|\b(tell me|let me know|(like|need) to know)\b")


def sentence_actions(text: str, names: Names) -> set[int]:
    """Every action that the text names, with `UNCLEAR` among them if there is any doubt."""
    phrases = list(names.phrases(split_words(text)))
    actions: set[int] = set()
    for sentence in _sentences(phrases):
        found = _Sentence(sentence, names).actions()
        if actions and not found and _takes_back(sentence, actions):
            found = {UNCLEAR}
        actions |= found
        if len(actions) > 1:
            break
    return actions


def bare_name(text: str, names: Names) -> int | None:
    """The action for a text that is one name, if the name can mean nothing else."""
    words = split_words(text.strip().rstrip(".!"))
    phrases = list(names.phrases(words))
    if len(phrases) != 1 or phrases[0].values or words[0] in {"ask", "tell", *_OFFERS}:
        return None
    actions = phrases[0].asks + phrases[0].offers
    return actions[0] if len(actions) == 1 else None


def _sentences(phrases: Sequence[Phrase]) -> Iterator[list[Phrase]]:
    sentence: list[Phrase] = []
    for phrase in phrases:
        if phrase.text == "\n" and (not sentence or sentence[-1].text in (":", ",", "not", "dont", "never")):
            continue
        sentence.append(phrase)
        if phrase.text in _STOPS:
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _ends_a_name(word: str) -> bool:
    """Any other word may be part of a name that the shop lacks, as in "cherry tomato"."""
    return word in _AFTER_ITEM or unicodedata.category(word[0]) == "So"  # An emoji.


def _plain(phrases: Sequence[Phrase]) -> str:
    return _POLITE.sub("", " ".join(phrase.text for phrase in phrases))


def _takes_back(sentence: Sequence[Phrase], actions: set[int]) -> bool:
    """Whether a sentence after the action withdraws it or adds a rival."""
    named = [phrase for phrase in sentence if phrase.text not in _MARKS]
    rivals = {action for phrase in named if phrase.text != "i" for action in phrase.offers}
    if named and (len(named) == 1 or {named[0].text, named[-1].text} & _ADDITIONS):
        rivals.update(action for phrase in named for action in phrase.asks)
    return bool(rivals - actions or _RETRACTION.search(_plain(sentence)))


class _Sentence:
    _REACH = 8
    """How many small words may stand around a verb. The bound keeps reading linear."""

    def __init__(self, phrases: Sequence[Phrase], names: Names) -> None:
        self._phrases, self._catalog = phrases, names.catalog
        self._targets: set[int] = set()

    def actions(self) -> set[int]:
        tell, whole = self._catalog.tell_action, _plain(self._phrases)
        is_question, is_plan = bool(_QUESTION.search(whole)), bool(_PLAN.search(whole))
        by_verb = {
            action
            for place in range(len(self._phrases))
            if place not in self._targets and (action := self._verb(place, is_plan)) is not None
        }
        rest = [phrase for place, phrase in enumerate(self._phrases) if place not in self._targets]
        if is_plan:
            by_verb.add(UNCLEAR if is_question else tell)
        actions = set(by_verb)
        if any(action <= tell for action in by_verb):
            actions.update(UNCLEAR if p.values else action for p in rest for action in p.asks)
        elif is_question:
            actions.update(self._asked(rest))
        if is_question:
            actions.update(self._choices())
        if actions or is_question:
            offers = {action for phrase in rest if phrase.text != "i" for action in phrase.offers}
            actions.update(UNCLEAR for action in offers if action not in by_verb)
        if is_question and not actions and any(p.values and len(p.text) > 1 for p in rest):
            return {UNCLEAR}
        words = _plain([phrase for phrase in rest if not phrase.asks or " " not in phrase.text])
        hedged = by_verb - {tell} if is_plan else by_verb
        if (actions and _NEGATION.search(words)) or (hedged and _HEDGE.search(words)):
            return {UNCLEAR}
        return actions

    def _word(self, place: int) -> str:
        return self._phrases[place].text if 0 <= place < len(self._phrases) else "."

    def _verb(self, place: int, is_plan: bool) -> int | None:
        """The action of a verb at this place. None if there is none, or it is only talk of one."""
        word, after = self._word(place), place + 1
        if (word, self._word(after)) in _TWO_WORD_OFFERS:
            action = self._item(after + 1)
            if action == UNCLEAR:
                return None
        elif word == "you" and self._word(after) == "should" and self._word(after + 1) in _PURCHASES:
            action = self._item(after + 1)
        elif word in _OFFERS:
            action = self._item(after)
        elif word in ("ask", "asking"):
            action = self._attribute(after)
        elif word in ("tell", "explain", "share") and self._word(after) not in ("me", "us"):
            action = self._plan(place)
        else:
            return None
        if action == UNCLEAR and is_plan:
            return None
        return action if action is None or self._is_meant(place) else UNCLEAR

    def _is_meant(self, place: int) -> bool:
        """Whether the verb is an order, or the speaker's own, as in "I would like to"."""
        for before in range(place - 1, place - self._REACH, -1):
            word = self._word(before)
            if word in _SUBJECTS or word in _MARKS:
                return True
            if word not in _BEFORE_VERB:
                break
        return False

    def _item(self, start: int) -> int | None:
        adjectives: list[Phrase] = []
        for place, phrase in enumerate(self._phrases[start : start + self._REACH], start):
            if phrase.offers and _ends_a_name(self._word(place + 1)):
                self._targets.update(range(start, place + 1))
                catalog, action = self._catalog, phrase.offers[0]
                values = catalog.combinations[catalog.combination_of[action - catalog.tell_action - 1]]
                fits = all(set(adjective.values) & set(values.tolist()) for adjective in adjectives)
                return action if fits and len(phrase.offers) == 1 and not phrase.unfinished else UNCLEAR
            if phrase.text in _BEFORE_ITEM or (adjectives and phrase.text == ","):
                continue
            if not phrase.values or phrase.offers:
                return None if phrase.text in _NOTHING_YET else UNCLEAR
            adjectives.append(phrase)
        return UNCLEAR

    def _attribute(self, start: int) -> int | None:
        for place, phrase in enumerate(self._phrases[start : start + self._REACH], start):
            if phrase.asks:
                self._targets.add(place)
                return phrase.asks[0] if len(phrase.asks) == 1 and not phrase.unfinished else UNCLEAR
            if phrase.text not in _BEFORE_ATTRIBUTE:
                return None if phrase.text in _NOTHING_YET else UNCLEAR
        return UNCLEAR

    def _plan(self, verb: int) -> int | None:
        end = next(
            (p for p in range(verb + 1, verb + self._REACH) if self._word(p) not in _BEFORE_PLAN), verb
        )
        if self._word(end) == "plan":
            self._targets.add(end)
            return self._catalog.tell_action
        if self._word(verb) != "tell":
            return None
        plainly = self._word(end) in _MARKS and self._word(verb - 1) != "can"
        return self._catalog.tell_action if plainly else UNCLEAR

    def _asked(self, phrases: Sequence[Phrase]) -> Iterator[int]:
        """The attributes in a question. Each must be in a clause that asks, unlike "Got the color, ...?"."""
        for is_mark, clause in groupby(phrases, lambda phrase: phrase.text in (",", ";", "-", "—")):
            words = [] if is_mark else [phrase for phrase in clause if phrase.text not in _MARKS]
            asks = len(words) == 1 or any(phrase.text in _ASKING_WORDS for phrase in words)
            if [phrase.text for phrase in words[:2]] == ["i", "know"]:
                asks = False
            yield from (action if asks and not p.values else UNCLEAR for p in words for action in p.asks)

    def _choices(self) -> Iterator[int]:
        """The attribute behind each "big or small"."""
        attribute_of, phrases = self._catalog.attribute_of, self._phrases
        for place in range(1, len(phrases) - 1):
            if phrases[place].text == "or":
                left = phrases[max(0, place - 1 - (self._word(place - 1) == ","))]
                right = phrases[min(len(phrases) - 1, place + 1 + (self._word(place + 1) in ("a", "an")))]
                yield from {attribute_of[v] for v in left.values} & {attribute_of[v] for v in right.values}
