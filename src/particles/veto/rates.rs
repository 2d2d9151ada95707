//! The events of one short segment, counted and held against the sum of all factors' rates. Far factors are too weak
//! for their loss to show in a short run's distribution, but it shows here.

use rand::RngExt;

use super::charges::Long;
use super::{Room, Scan, Tables, Tally, Tuning};
use crate::engine::{Vector, offsets};
use crate::particles::cells::{Cells, Tag};
use crate::particles::system::System;
use crate::space::Point;
use crate::{Interaction, Streams, Substance};

const LENGTH: f64 = 1e-4;
const SCANS: u32 = 150_000;

fn world<const D: usize>(sides: [f64; D], substance: &Substance) -> (System<D>, Tables<D>, Cells<D>) {
    let (system, random) =
        (System::new(60, Vector(sides), substance).unwrap(), &mut Streams::new(1, "", 0).open("rates"));
    // Tables for a far longer segment and a hotter system, so that most partners are far.
    let hot = System::new(60, Vector(sides), &Substance { temperature: 1e3, ..substance.clone() }).unwrap();
    let tables = Tables::new(&hot, Tuning { level: 0, skin: 0.2 });
    let cells = Cells::new(&system, tables.mesh, (0..60).map(|_| Point(random.random())).collect());
    (system, tables, cells)
}

/// Holds the expected number of events in each class against `exact`. `class` sees an event's normal.
fn assert_rates<const D: usize, const FINITE: bool>(
    (system, tables, cells): &(System<D>, Tables<D>, Cells<D>),
    direction: Vector<D>,
    exact: &[f64],
    class: impl Fn(Vector<D>) -> usize,
) {
    let (room, random) = (&mut Room::default(), &mut Streams::new(2, "", 0).open("rates"));
    let mut counts = vec![0.0; exact.len() + 1];
    for _ in 0..SCANS {
        let mut scan =
            Scan::<D, FINITE>::new((system, tables, cells), Tag::new(system, 0), direction, LENGTH);
        scan.run(room, random, &mut Tally::default()).unwrap();
        scan.hit.iter().for_each(|hit| counts[class(hit.normal)] += 1.0);
    }
    // The first of several Poisson processes is from each in proportion to its rate.
    let hits: f64 = counts.iter().sum();
    let total = -(1.0 - hits / f64::from(SCANS)).ln();
    for (count, exact) in counts.iter().zip(exact) {
        let (found, error) = (total * count / hits, 1.1 * total * count.sqrt() / hits);
        assert!(
            error < 0.04 * exact && (found - exact).abs() < 4.0 * error,
            "{found} +/- {error} is not {exact}"
        );
    }
}

#[test]
fn close_cells_distant_cells_and_the_tail_each_have_their_rate() {
    let term = Interaction::InversePower {
        exponent: 2.05.into(),
        epsilon: 1.0.into(),
        sigma: 1.0.into(),
        cutoff: None,
    };
    let (world, direction) = (world([7.0, 9.0], &Substance::new(5e-4, [term])), Vector([0.6, -0.8]));
    let (system, tables, cells) = &world;
    let edge = tables.zones[0].tail.radius;
    let class = |r: Vector<2>| [4.0, edge, 300.0].partition_point(|&edge| edge < r.square().sqrt());
    let mut exact = [0.0; 4];
    for (&point, image) in
        cells.points[1..].iter().flat_map(|point| offsets([-45; 2], [45; 2]).map(move |image| (point, image)))
    {
        let r = cells.space.separation(cells.points[0], point)
            + Vector::from_fn(|a| f64::from(image[a]) * cells.space.sides()[a]);
        let distance = r.square().sqrt();
        exact[class(r)] += system.beta
            * LENGTH
            * (-system.radial(0, 0).slope(distance) * r.dot(direction) / distance).max(0.0);
    }
    assert_rates::<2, false>(&world, direction, &exact[..3], class);
    // A move stops at the first factor that is asked, so only the total compares.
    assert_rates::<2, true>(&world, direction, &[exact.iter().sum()], |_| 0);
}

#[test]
fn charges_have_their_rate() {
    let terms = [Interaction::Coulomb { prefactor: 1.0 }, Interaction::HardCore { diameter: 1e-3.into() }];
    for charges in [vec![1.0], [1.0, -0.7, 0.4].repeat(20)] {
        let substance = Substance { charges: Some(charges), ..Substance::new(1e-3, terms.clone()) };
        let (world, direction) = (world([3.0, 4.0, 5.0], &substance), Vector([0.48, -0.64, 0.6]));
        let (system, tables, cells) = &world;
        let charges = tables.charges.as_ref().unwrap();
        let rate = |other: usize| {
            let (r, product) = (
                cells.space.separation(cells.points[0], cells.points[other]),
                system.charge(0) * system.charge(other),
            );
            let short = r * (charges.radials[0].slope(r.square().sqrt()) / r.square().sqrt());
            let long = Long::new(system, charges.radius).exact(r, &mut Vec::new()).1;
            [short, long].map(|gradient| (-product * gradient.dot(direction)).max(0.0)).iter().sum::<f64>()
        };
        let exact = [system.beta * LENGTH * (1..60).map(rate).sum::<f64>()];
        assert_rates::<3, false>(&world, direction, &exact, |_| 0);
        assert_rates::<3, true>(&world, direction, &exact, |_| 0);
    }
}
