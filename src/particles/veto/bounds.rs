//! A search for violated bounds: every image of every partner is held against the bound that a scan would use.

use std::sync::Arc;

use proptest::prelude::*;
use rand::RngExt;

use super::charges::Long;
use super::far::{CellTable, covers};
use super::near::Passage;
use super::{Room, Scan, Tables, Tuning};
use crate::engine::{Vector, gap, offsets};
use crate::particles::cells::{Cells, Tag, square_of};
use crate::particles::mesh::Mesh;
use crate::particles::radial::Radial;
use crate::particles::system::System;
use crate::space::Point;
use crate::{Interaction, PerPair, Random, Streams, Substance, Tabulated};

const SAMPLES: usize = 12;

fn between(random: &mut Random, low: f64, high: f64) -> f64 {
    random.random_range(low.ln()..high.ln()).exp()
}

fn matrix(random: &mut Random, low: f64, high: f64) -> PerPair {
    let [a, b, c] = [(); 3].map(|()| between(random, low, high));
    PerPair::ByType(vec![vec![a, b], vec![b, c]])
}

fn random_system<const D: usize>(random: &mut Random) -> System<D> {
    let cutoff = |random: &mut Random| random.random_bool(0.5).then(|| matrix(random, 1.0, 9.0));
    let mut interactions = vec![Interaction::HardCore { diameter: matrix(random, 0.01, 0.9) }];
    if random.random() {
        let (epsilon, sigma) = (matrix(random, 0.1, 2.0), matrix(random, 0.5, 1.5));
        interactions.push(Interaction::LennardJones { epsilon, sigma, cutoff: cutoff(random) });
    }
    if random.random() {
        let (exponent, epsilon) =
            (matrix(random, D as f64 + 0.1, 30.0), random.random_range(-1.0..1.0).into());
        interactions.push(Interaction::InversePower {
            exponent,
            epsilon,
            sigma: 1.0.into(),
            cutoff: cutoff(random),
        });
    }
    if random.random() {
        let (width, decay) = (between(random, 0.1, 5.0), between(random, 0.1, 0.9));
        let r: Vec<f64> = (0..8)
            .map(|k| width * (f64::from(k) + f64::from(k.min(1)) * random.random_range(0.0..0.9)))
            .collect();
        let energy: Vec<f64> = (0..8).map(|k| random.random_range(-1.0..1.0) * decay.powi(k)).collect();
        interactions.push(Interaction::Pair(PerPair::All(Arc::new(Tabulated::new(&r, &energy).unwrap()))));
    }
    if D == 3 && random.random() {
        interactions.push(Interaction::Coulomb { prefactor: 1.0 });
    }
    let (n, lowest) = (between(random, 2.0, 400.0) as usize, if random.random() { -1.0 } else { 0.5 });
    let (ratios, spacing) = (Vector::<D>::from_fn(|_| between(random, 0.3, 3.0)), between(random, 0.8, 4.0));
    let scale = spacing * (n as f64 / ratios.0.iter().product::<f64>()).powf((D as f64).recip());
    let substance = Substance {
        exclusions: 2,
        temperature: between(random, 0.05, 20.0),
        interactions,
        charges: Some((0..n).map(|_| random.random_range(lowest..1.0)).collect()),
        types: Some((0..n).map(|index| index % 2).collect()),
    };
    System::new(n, Vector((ratios * scale).0.map(|side| side.max(1.0))), &substance).unwrap()
}

/// Half of the coordinates lie just beside the boundary of a cell, or of one of its quarters.
fn random_point<const D: usize>(mesh: &Mesh<D>, random: &mut Random) -> Point<D> {
    Point(mesh.counts.map(|count| {
        let parts = count as u64 * if random.random() { 1 } else { 4 };
        let boundary = ((u128::from(random.random_range(0..parts)) << 64) / u128::from(parts)) as u64;
        if random.random() {
            random.random()
        } else {
            boundary.wrapping_add_signed(random.random_range(-64..64))
        }
    }))
}

/// The steepest slope on a path, the energy climbed without steps, and the steps climbed.
fn survey(radial: &Radial, passage: Passage, length: f64) -> [f64; 3] {
    let r = |k: usize| passage.square(length * k as f64 / SAMPLES as f64).sqrt();
    let steps = radial.steps.iter().filter(|&&step| passage.ascent(step, length).is_some());
    [
        (0..=SAMPLES).map(|k| radial.slope(r(k)).abs()).fold(0.0, f64::max),
        (0..SAMPLES).map(|k| (radial.continuous(r(k + 1)) - radial.continuous(r(k))).max(0.0)).sum(),
        steps.map(|step| step.height.abs()).sum(),
    ]
}

/// The bound that a veto of this cell puts on a partner at this square. `None` if it takes the partner to be near.
fn far_bound<const D: usize>(
    scan: &Scan<D, false>,
    cells: &CellTable<D>,
    offset: [i32; D],
    square: f32,
) -> Option<f64> {
    let Some((table, signs)) = cells.seen_from(&scan.place) else { return Some(0.0) };
    let item = table.items().iter().find(|item| (0..D).all(|a| item.0.offset[a] * signs[a] == offset[a]));
    item.map_or(Some(0.0), |(target, bound)| (square >= target.floor).then(|| bound.min(cells.at(square))))
}

fn check_near<const D: usize>(scan: &Scan<D, false>, room: &Room<D>) {
    let (system, tables) = (scan.system, scan.tables);
    for (k, (other, rough)) in (0..room.found.count).map(|k| (k, room.found.get(k))) {
        let passage = Passage::new(
            scan.cells.separation(scan.middle, other.index(), rough),
            scan.direction,
            scan.length,
        );
        let (span, pair) =
            (room.spans.0.each_ref().map(|span| span.as_flattened()[k]), scan.tag.kind() * 2 + other.kind());
        let charged = tables
            .charges
            .iter()
            .flat_map(|charges| [0, 1].map(|sign| (&charges.profiles, sign, &charges.radials[sign])));
        for (profiles, which, radial) in charged.chain([(&tables.profiles, pair, &system.radials()[pair])]) {
            let ([_, climbed, steps], mass) =
                (survey(radial, passage, scan.length), profiles.mass(which, span));
            assert!(climbed + steps <= mass * (1.0 + 1e-9) + 1e-12, "{climbed} + {steps} > {mass}");
            let r = passage.square(passage.ahead.clamp(0.0, scan.length)).sqrt();
            assert!(r >= radial.core || passage.ahead <= 0.0 || mass > 1e90, "a core is passed");
            let ([inward, outward], slope) = (profiles.bound((which, radial), r), radial.slope(r));
            assert!(r <= radial.core || (-slope <= inward && slope <= outward), "{slope} at {r}");
        }
    }
}

fn check_far<const D: usize>(scan: &Scan<D, false>, room: &Room<D>, offset: [i32; D], slot: u32) {
    let ((other, rough), zone, mesh) =
        (scan.cells.seen(&scan.place, offset, slot), &scan.tables.zones[scan.tag.kind()], &scan.cells.mesh);
    if other == Tag::NONE || other == scan.tag {
        return;
    }
    let bounds = [&zone.slopes, &zone.steps].map(|cells| far_bound(scan, cells, offset, square_of(rough)));
    let (cells, tail) = (Vector(offset.map(f64::from)), zone.tail);
    if (0..room.found.count).any(|k| room.found.get(k) == (other, rough)) {
        assert!(
            bounds.iter().all(|bound| bound.unwrap_or(0.0) == 0.0) && covers(mesh, tail.radius, cells),
            "counted twice"
        );
        return;
    }
    let radial = scan.system.radial(scan.tag.kind(), other.kind());
    let passage =
        Passage::new(scan.cells.separation(scan.middle, other.index(), rough), scan.direction, scan.length);
    let ([slope, _, steps], ball) =
        (survey(radial, passage, scan.length), scan.tables.charges.as_ref().map_or(0.0, |one| one.radius));
    assert!(passage.square(passage.ahead.clamp(0.0, scan.length)).sqrt() > radial.core.max(ball));
    assert!(steps <= bounds[1].unwrap(), "steps of {steps} > {bounds:?}");
    if covers(mesh, tail.radius, cells) {
        assert!(slope <= bounds[0].unwrap() + 1e-200, "a slope of {slope} > {bounds:?}");
    } else {
        let (centre, half) = (Vector::<D>::from_fn(|a| cells[a].abs() * mesh.cell[a]), mesh.cell * 0.5);
        assert!(gap(centre, half) >= tail.nearest + tail.slack, "the tail does not cover its cell");
        assert!(slope <= tail.bound::<D>((centre + half).square().sqrt()), "a slope of {slope} in the tail");
    }
}

fn check_coulomb<const D: usize>(scan: &Scan<D, false>, random: &mut Random) {
    let (system, Some(charges)) = (scan.system, &scan.tables.charges) else { return };
    let (long, charge, space) =
        (Long::new(system, charges.radius), system.charge(scan.tag.index()), &system.space);
    let (signs, room, mut partners) = (scan.place.mirror(), &mut Vec::new(), 0);
    for (item, &((offset, _), bound)) in charges.table.items().iter().enumerate() {
        for slot in 0..scan.cells.fullest() {
            let (other, rough) =
                scan.cells.seen(&scan.place, std::array::from_fn(|a| offset[a] * signs[a]), slot);
            if other == Tag::NONE {
                break;
            }
            partners += 1;
            let (rough, ahead) =
                (Vector(rough.map(f64::from)) * scan.cells.mesh.unit, scan.direction * (scan.length / 2.0));
            let mut exact = |side: f64| {
                long.exact(
                    space.separation(
                        space.translate(scan.middle, ahead * side).0,
                        scan.cells.points[other.index()],
                    ),
                    room,
                )
            };
            let (side, product) = (
                if random.random() { 1.0 } else { -1.0 },
                system.beta * charge * system.charge(other.index()),
            );
            let (gradient, (guess, error)) =
                (exact(side).1, long.rough(space.nearest(rough - ahead * side), 0.0));
            assert!(gradient.square().sqrt() <= bound && (gradient - guess).square().sqrt() <= error);
            assert!(-product * gradient.dot(scan.direction) <= scan.directed_bound((charges, charge), item));
            let (mean, (guess, error)) =
                ((exact(-1.0).0 - exact(1.0).0) / scan.length, long.rough(space.nearest(rough), scan.length));
            assert!(mean.abs() <= bound && (mean - guess.dot(scan.direction)).abs() <= error);
        }
    }
    assert_eq!(partners, system.n);
}

fn check<const D: usize>(seed: u64) {
    let random = &mut Streams::new(seed, "", 0).open("bounds");
    let (system, level) = (random_system::<D>(random), random.random_range(0..3));
    let skin = Tuning::longest(&system, level) * between(random, 0.01, 1.0);
    let tables = Tables::new(&system, Tuning { level, skin });
    let mut cells =
        Cells::new(&system, tables.mesh, (0..system.n).map(|_| random_point(&tables.mesh, random)).collect());
    for round in 0..6 {
        let tag = Tag::new(&system, round % system.n);
        let direction = if round < 2 { Vector::along(round, 1.0) } else { Vector::direction(random) };
        // So that the middle is such a point too.
        let to_middle =
            system.space.separation(cells.points[tag.index()], random_point(&tables.mesh, random));
        cells.shift(tag, to_middle - direction * (skin / 2.0));
        let (scan, room) =
            (Scan::<D, false>::new((&system, &tables, &cells), tag, direction, skin), &mut Room::default());
        scan.survey(room);
        check_near(&scan, room);
        check_coulomb(&scan, random);
        let reach = tables.mesh.reach(1.5 * tables.zones[tag.kind()].tail.radius);
        let close =
            offsets([-2; D], [2; D]).flat_map(|offset| (0..cells.fullest()).map(move |slot| (offset, slot)));
        close.for_each(|(offset, slot)| check_far(&scan, room, offset, slot));
        for _ in 0..600 {
            let scale = between(random, 0.2, 1.0);
            let offset =
                reach.map(|cells| (f64::from(cells) * scale * random.random_range(-1.0..1.0)).round() as i32);
            check_far(&scan, room, offset, random.random_range(0..cells.fullest()));
        }
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 0, ..crate::seeded_cases(100) })]
    #[test]
    fn no_bound_is_violated_in_a_plane(seed: u64) {
        check::<2>(seed);
    }

    #[test]
    fn no_bound_is_violated_in_space(seed: u64) {
        check::<3>(seed);
    }
}

/// Thinned by its bounds, the tail must give each cell beyond the table exactly the rate that is asked for.
#[test]
fn the_tail_reaches_every_cell_at_its_stated_rate() {
    let term = Interaction::InversePower {
        exponent: 3.5.into(),
        epsilon: 1.0.into(),
        sigma: 1.0.into(),
        cutoff: None,
    };
    let system = System::new(40, Vector([3.0, 4.0, 5.0]), &Substance::new(1.0, [term])).unwrap();
    let tables = Tables::new(&system, Tuning { level: 0, skin: 0.3 });
    let (tail, mesh, random) = (tables.zones[0].tail, &tables.mesh, &mut Streams::new(1, "", 0).open("tail"));
    let rate = |offset: Vector<3>| Vector::<3>::from_fn(|a| offset[a] * mesh.cell[a]).square().powi(-4);
    let beyond = offsets([-60; 3], [60; 3])
        .map(|offset| Vector(offset.map(f64::from)))
        .filter(|&offset| !covers(mesh, tail.radius, offset));
    let draws = (0..1_000_000)
        .map(|_| tail.draw(mesh, random).map_or(0.0, |(offset, bound)| tail.total * rate(offset) / bound));
    let found = crate::estimate(&draws.collect::<Vec<_>>(), 1).unwrap();
    let exact: f64 = beyond.map(rate).sum();
    assert!(
        found.error < 0.003 * exact && (found.mean - exact).abs() < 4.0 * found.error,
        "{found:?} is not {exact}"
    );
}
