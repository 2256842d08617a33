"""What public Surprise scripts do to a model: edit it, subclass it, and tune it in a loop."""

import pickle

import numpy as np
import pytest
import surprise

import surprise_ext
from helpers import all_pairs, each_class, fit, random_frame, random_trainset
from surprise_ext import SVD, AlgoBase, KNNAuto, KNNBaseline, KNNBasic, KNNBlend, load_model

FRAME = random_frame(40, 30, 0.3).iloc[:, :3]
NEW_RATINGS = [(0, 5.0), (3, 1.0), (7, 4.0), (9, 5.0)]
CLASSIC = ["SVD", "SVDpp", "NMF", "SlopeOne", "CoClustering", "BaselineOnly"]
each_classic = pytest.mark.parametrize("name", CLASSIC)


def fitted(module, name, **settings):
    """As a script fits it, with that package's own Dataset."""
    if name in ("SVD", "SVDpp", "NMF", "CoClustering"):
        settings["random_state"] = 0
    trainset = module.Dataset.load_from_df(FRAME, module.Reader()).build_full_trainset()
    return getattr(module, name)(**settings).fit(trainset)


def both(name, **settings):
    return fitted(surprise_ext, name, **settings), fitted(surprise, name, **settings)


def add_user(algo):
    """As web apps do: to the ids and to ur, with one more row in each of the users' arrays."""
    trainset, inner = algo.trainset, algo.trainset.n_users
    algo.predict("u1", "i1")
    trainset._raw2inner_id_users["new"] = inner
    trainset.ur[inner] = list(NEW_RATINGS)
    trainset.n_users += 1
    if hasattr(algo, "pu"):
        algo.pu = np.vstack([algo.pu, algo.pu[:5].mean(axis=0)])
    if getattr(algo, "bu", None) is not None:
        algo.bu = np.append(algo.bu, 0.25)
    if hasattr(algo, "by"):
        algo.by = algo.bu
    if hasattr(algo, "user_mean"):
        algo.user_mean = [*algo.user_mean, 3.75]
    if hasattr(algo, "cltr_u"):
        algo.cltr_u = np.append(algo.cltr_u, 1)


def assert_same_predictions(ours, theirs):
    pairs = all_pairs(theirs.trainset)
    expected = theirs.test(pairs)
    for found in (ours.test(pairs), [ours.predict(*pair) for pair in pairs]):
        assert [p.details for p in found] == [p.details for p in expected]
        assert [p.est for p in found] == pytest.approx([p.est for p in expected], abs=1e-9)


@each_classic
def test_a_user_who_is_added_by_hand_gets_surprises_numbers(name, tmp_path):
    ours, theirs = both(name)
    assert theirs.trainset.global_mean  # which is kept from here on
    add_user(ours)
    add_user(theirs)
    assert_same_predictions(ours, theirs)
    assert_same_predictions(pickle.loads(pickle.dumps(ours)), theirs)
    ours.save(tmp_path / "model")
    assert_same_predictions(load_model(tmp_path / "model"), theirs)
    assert ours.trainset.global_mean == theirs.trainset.global_mean
    assert len(ours.recommend("u1", 3)) == 3


def test_an_item_that_is_added_by_hand_gets_surprises_numbers():
    models = both("SVD")
    for algo in models:
        algo.trainset._raw2inner_id_items["new"] = algo.trainset.n_items
        algo.trainset.ir[algo.trainset.n_items] = [(0, 5.0)]
        algo.qi, algo.bi = np.vstack([algo.qi, algo.qi[0]]), np.append(algo.bi, 0.5)
    assert_same_predictions(*models)
    assert len(models[0].similar("i1", 2)) == 2


@each_class
def test_an_item_based_knn_estimates_for_a_user_who_is_added_by_hand(cls):
    ours, theirs = both(cls.__name__, sim_options={"user_based": False})
    assert theirs.trainset.global_mean
    add_user(ours)
    add_user(theirs)
    theirs.default_prediction = ours.default_prediction
    assert_same_predictions(ours, theirs)
    assert ours.predict("new", "i1").details["actual_k"] > 0


@pytest.mark.parametrize("settings", [{}, {"damping": 1, "sim_options": {"user_based": False}}])
def test_a_knn_that_has_no_estimate_for_such_a_user_names_the_way_out(settings):
    add_user(algo := fitted(surprise_ext, "KNNWithMeans", **settings))
    assert not algo.predict("u1", "i1").details["was_impossible"]
    with pytest.raises((IndexError, ValueError), match=r"model\.updated"):
        algo.predict("new", "i1")


@pytest.mark.parametrize("name", ["SVD", "SVDpp", "SlopeOne"])
def test_a_model_that_never_reads_ir_can_be_refitted_after_an_edit_of_ur(name):
    models = both(name)
    for algo in models:
        add_user(algo)
        algo.trainset._global_mean = None
        algo.fit(algo.trainset)
    assert_same_predictions(*models)


def assign_estimate(algo):
    algo.estimate = lambda u, i: 2.5


def borrow_estimate(algo):
    algo.estimate = type(algo)(3, random_state=1).fit(algo.trainset).estimate


def change_class(algo):
    algo.__class__ = type("Mine", (type(algo),), {"estimate": lambda self, u, i: 1.5})


def change_default(algo):
    algo.biased, algo.default_prediction = False, lambda: 4.25


def change_scale(algo):
    algo.trainset.rating_scale = (2.9, 3.1)


def rename_user(algo):
    ids = algo.trainset._raw2inner_id_users
    ids["renamed"] = ids.pop("u1")


def edit_in_place(algo):
    algo.bu += 0.5


def assign_array(algo):
    algo.qi = algo.qi * 2


EDITS = [assign_estimate, borrow_estimate, change_class, change_default]
EDITS += [change_scale, rename_user, edit_in_place, assign_array]


@pytest.mark.parametrize("edit", EDITS)
def test_a_loop_of_predict_follows_an_edit_at_once(edit):
    ours, theirs = both("SVD")
    pairs = [*all_pairs(theirs.trainset), ("renamed", "i1", 3)]
    before = [ours.predict(*pair) for pair in pairs]
    edit(ours)
    edit(theirs)
    found, expected = ([algo.predict(*pair) for pair in pairs] for algo in (ours, theirs))
    assert found != before
    assert [p.details for p in found] == [p.details for p in expected]
    assert [p.est for p in found] == pytest.approx([p.est for p in expected], abs=1e-9)


@each_classic
def test_a_loop_of_predict_prints_and_refuses_a_mistyped_id_as_its_first_call_does(name, capsys):
    frame = FRAME.assign(user=FRAME.user.str[1:].astype(int), item=FRAME.item.str[1:])
    model = getattr(surprise_ext, name)().fit(frame)
    prediction = model.predict(np.int64(1), "1", 4)
    capsys.readouterr()
    assert model.predict(1, "1", 4, verbose=True) == prediction
    assert capsys.readouterr().out == f"{prediction}\n"
    for ids in (("1", "1"), (1, 1)):
        with pytest.raises(KeyError, match="is known"):
            model.predict(*ids)


@pytest.mark.parametrize("name", ["SVD", "KNNBaseline", "BaselineOnly"])
def test_a_subclass_may_have_private_names_of_its_own(name):
    class Mine(getattr(surprise_ext, name)):
        def fit(self, trainset):
            self._fitted, self._epochs, self._neighbors = False, 3, {}
            self._fit(trainset)
            self._fitted = True
            return self

        def _fit(self, trainset):
            super().fit(trainset)

    seed = {"random_state": 0} if name == "SVD" else {}
    model, plain = Mine(**seed).fit(FRAME), fitted(surprise_ext, name)
    assert model.test(all_pairs(plain.trainset)) == plain.test(all_pairs(plain.trainset))
    assert model._fitted is True


@pytest.mark.parametrize("base", [KNNBasic, AlgoBase])
def test_a_subclass_may_read_keys_of_its_own(base):
    """A warning would fail this test. `alpha` and `b` are keys of our measures, with a range."""

    class Mine(base):
        def fit(self, trainset):
            self.sim = super().fit(trainset).compute_similarities() ** self.sim_options["power"]
            return self

    options = {"name": "cosine", "power": 2, "alpha": -7, "b": "x", "k": 3, "min_suport": 1}
    trainset = random_trainset()
    model = Mine(sim_options=options, bsl_options={"own": 1}).fit(trainset)
    np.testing.assert_array_equal(model.sim, fit(trainset, "cosine").sim ** 2)


@pytest.mark.parametrize("k", [3, 40])
def test_one_dict_may_be_handed_to_several_places(k):
    settings, trainset = {"name": "cosine", "user_based": False, "k": k}, random_trainset()
    expected = fit(trainset, "cosine", args={"k": k}, user_based=False).test(all_pairs(trainset))
    for model in (KNNBasic(k, sim_options=settings), KNNBasic(sim_options=settings, **settings)):
        assert model.fit(trainset).test(all_pairs(trainset)) == expected


def test_true_may_be_text_as_it_comes_from_a_command_line():
    assert fit(random_trainset(), user_based="True").sim_options["user_based"] is True


def test_knnauto_finds_similar_items_whichever_side_it_has_picked():
    model = KNNAuto(0).fit(random_frame(100, 12, 0.8, seed=1))
    assert model.sim_options["user_based"]
    assert model.similar("i1").id.str.startswith("i").all()
    assert model.similar_all(1).columns[0] == "item"
    assert model.similar("u1", user_based=True).id.str.startswith("u").all()


def test_a_shared_rate_reaches_only_the_rates_that_have_none_of_their_own():
    model = SVD(lr_bu=0.005).set_params(lr_all=0.1, reg_qi=0.3)
    assert (model.lr_bu, model.lr_pu, model.reg_qi, model.reg_pu) == (0.005, 0.1, 0.3, 0.02)
    assert model.set_params(lr_bu=None).lr_bu == 0.1
    model.lr_pu = 0.7
    assert SVD(**model.get_params()).lr_pu == 0.7


def test_set_params_keeps_the_fit_and_leaves_the_callers_dict():
    model, options = KNNBaseline().fit(FRAME), {"name": "jaccard"}
    assert model.set_params(k=1, sim_options=options).predict("u1", "i1").details["actual_k"] == 1
    assert model.fit(FRAME).sim_options == {"name": "jaccard", "user_based": True}
    assert options == {"name": "jaccard"}


@pytest.mark.parametrize("model", [SVD(), KNNBasic(), KNNBlend()])
def test_set_params_refuses_an_unknown_name_and_changes_nothing(model):
    before = model.get_params()
    with pytest.raises(ValueError, match=r"no setting 'verbos'.*Did you mean 'verbose'"):
        model.set_params(verbose=not model.verbose, verbos=1)
    assert model.get_params() == before


def test_get_params_takes_in_a_subclasss_own_arguments():
    class Kept(SVD):
        def __init__(self, boost=1, **kwargs):
            super().__init__(**kwargs)
            self.boost = boost

    class Lost(SVD):
        def __init__(self, boost=1):
            super().__init__()

    assert repr(Kept(2, lr_all=0.1).set_params(boost=3)) == "Kept(boost=3, lr_all=0.1)"
    assert repr(Lost(2)) == "Lost()"
    with pytest.raises(AttributeError, match=r"self\.boost = boost"):
        Lost(2).get_params()


@pytest.mark.parametrize("name", ["KNNBasic", "KNNWithMeans", "SVD", "SVDpp", "SlopeOne"])
def test_a_subclass_may_have_attributes_named_like_our_added_settings(name):
    def model(module):
        class Mine(getattr(module, name)):
            def __init__(self):
                super().__init__(**({"random_state": 0} if "SVD" in name else {}))
                self.damping, self.n_threads, self.threshold = 25, -1, "high"
                if name != "SVD":
                    self.biased = False

        return Mine().fit(random_trainset())

    assert_same_predictions(model(surprise_ext), model(surprise))


def test_a_subclass_may_pass_our_settings_on_and_read_them():
    class Mine(KNNBasic):
        def __init__(self, damping=3):
            super().__init__(damping=damping)
            self.label = f"damped by {self.damping}"

    trainset = random_trainset()
    pairs = all_pairs(trainset)
    assert Mine().fit(trainset).test(pairs) == KNNBasic(damping=3).fit(trainset).test(pairs)
    changed = Mine().set_params(damping=9).fit(trainset)
    assert changed.test(pairs) == KNNBasic(damping=9).fit(trainset).test(pairs)
