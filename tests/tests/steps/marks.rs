//! The line ends and the writers of marks.

use schema::bundle::Mark;
use tests::harness::Scene;

fn marks_of(scene: &Scene, job: &str) -> Vec<(String, u64)> {
    scene.write("job", job);
    let unset = "RANK LOCAL_RANK RANK_ID OMPI_COMM_WORLD_RANK PMI_RANK SLURM_PROCID";
    scene.ok(&format!("unset {unset}; recorder -o b.pinscope -- sh job"));
    scene.records::<Mark>().into_iter().map(|mark| (mark.text, mark.writer)).collect()
}

#[test]
fn a_mark_may_end_in_cr_or_in_nothing() {
    let marks = marks_of(&Scene::new(), r"printf 'one\rtwo\r\nthree' >>$PINSCOPE_MARKS");
    assert_eq!(marks, ["one", "two", "three"].map(|text| (text.to_owned(), 0)));
}

#[test]
fn a_mark_made_within_a_rank_has_that_rank_s_pid() {
    let scene = Scene::new();
    scene.write("rank", "echo $$ >pid; recorder mark direct; sh -c 'recorder mark nested; true'");
    let job = "echo $$ >launcher; recorder mark outside; recorder mark --writer 7 given
        RANK=3 sh rank; RANK=4 sh -c 'recorder mark system'; true";
    let marks = marks_of(&scene, job);
    let [rank, caller] = ["pid", "launcher"].map(|file| scene.read(file).trim().parse().unwrap());
    let expected = [("outside", 0), ("given", 7), ("direct", rank), ("nested", rank), ("system", caller)];
    assert_eq!(marks, expected.map(|(text, writer)| (text.to_owned(), writer)));
}

#[test]
fn a_span_that_began_before_the_recording_gets_no_false_start() {
    let scene = Scene::new();
    scene.install_script("job", r#"printf '@%s start step\nend step\n' $(($(date +%s) - 60)) >>"$PINSCOPE_MARKS""#);
    scene.ok("recorder -o b.pinscope -- job");
    let kinds: Vec<_> = scene.records::<Mark>().iter().map(|mark| mark.kind).collect();
    assert_eq!(kinds, [schema::bundle::MarkKind::End]);
}
