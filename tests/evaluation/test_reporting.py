from octmonai.evaluation.reporting import reporting


def test_the_table_that_names_subjects_stays_out_of_mlflow(tmp_path):
    with reporting(tmp_path, [], "tests", "evaluate", {}) as (stage, run):
        (stage / "scores.csv").write_text("subject\nMüller\n", "utf-8")
        (stage / "metrics.csv").write_text("auc\n0.9\n")
    assert [file.path for file in run.client.list_artifacts(run.id)] == ["metrics.csv"]
    assert (tmp_path / "scores.csv").is_file()
