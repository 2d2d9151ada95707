//! The fields sum to the force, each has events at its own rate, and the layers keep within their stiffness. Weak
//! fields would not be missed in a short run's distribution, but they are here.

use std::sync::Arc;

use rand::RngExt;

use super::body::{Body, Field, Next, draw_velocities};
use super::cloud::Cloud;
use super::flight::Flight;
use super::leftovers::omitted_gradient;
use super::plan::{Plan, Split};
use super::ripples::Ripples;
use crate::engine::{Vector, offsets};
use crate::particles::cells::Cells;
use crate::particles::mesh::Mesh;
use crate::particles::system::System;
use crate::particles::veto::Tally;
use crate::space::Point;
use crate::{Bonds, Interaction, PerPair, Random, Stop, Streams, Substance};

const TRIMERS: usize = 16;
/// The classes of weak fields.
const OMITTED: usize = 0;
const IMAGES: usize = 1;
const CORES: usize = 2;
const DIPOLES: usize = 3;

struct World {
    system: System<3>,
    plan: Arc<Plan<3>>,
    cells: Cells<3>,
    random: Random,
}

/// Trimers with two cores each, of which the last is stretched, and two ions. Some clouds are wider than half the box.
fn world(seed: u64, prefactor: f64, epsilon: f64, [near, wide, sharpness]: [f64; 3]) -> World {
    let indices = (0..TRIMERS).flat_map(|k| [[3 * k, 3 * k + 1], [3 * k, 3 * k + 2]]).collect();
    let depths = vec![vec![epsilon, 0.0], vec![0.0, 0.0]];
    let terms = [
        Interaction::LennardJones { epsilon: PerPair::ByType(depths), sigma: 1.0.into(), cutoff: None },
        Interaction::InversePower {
            exponent: 12.0.into(),
            epsilon: 0.01.into(),
            sigma: 0.5.into(),
            cutoff: None,
        },
        Interaction::Coulomb { prefactor },
        Interaction::Bond(Bonds { indices, k: vec![4000.0], r0: vec![0.4] }),
    ];
    let substance = Substance {
        charges: Some([[-1.0, 0.3, 0.7].repeat(TRIMERS), vec![1.0, -0.5]].concat()),
        types: Some([[0, 0, 1].repeat(TRIMERS), vec![0, 1]].concat()),
        ..Substance::new(1.0, terms)
    };
    let system = System::new(3 * TRIMERS + 2, Vector([4.0, 6.0, 7.0]), &substance).unwrap();
    let (mut random, mut points) = (Streams::new(seed, "", 0).open("visits"), Vec::<Point<3>>::new());
    for index in 0..system.n {
        let site = if index < 3 * TRIMERS { index / 3 } else { index - 2 * TRIMERS };
        let centre = Vector([2.0 * (site % 2) as f64, 2.0 * (site / 2 % 3) as f64, 2.3 * (site / 6) as f64]);
        let length = if index / 3 == TRIMERS - 1 { 0.7 } else { 0.4 };
        points.push(if index % 3 == 0 || index >= 3 * TRIMERS {
            system.space.point(centre + Vector::in_cube(&mut random) * 0.25)
        } else {
            system.space.translate(points[index / 3 * 3], Vector::direction(&mut random) * length).0
        });
    }
    let split = Split {
        near: Cloud::new(near),
        wide: Cloud::new(wide),
        k_max: sharpness / wide,
        inner: 0.6 * near,
        skin: 0.2,
    };
    let (plan, cells) =
        (Arc::new(Plan::with(&system, split)), Cells::new(&system, Mesh::new(&system, 0), points));
    World { system, plan, cells, random }
}

impl World {
    /// A unit that has taken off and flown a part of the skin.
    fn flight(&mut self, unit: usize) -> Flight<3> {
        let (system, cells, random) = (&self.system, &self.cells, &mut self.random);
        let mut flight = Flight::new(system, self.plan.clone(), cells);
        let mut amplitudes = self.plan.spectrum.amplitudes((system, &cells.points), &mut Ripples::default());
        let velocities: Vec<_> =
            (0..system.n).map(|_| Vector::direction(random) * random.random_range(0.3..1.0)).collect();
        flight.take_off((system, cells), unit, (&velocities, &mut amplitudes), random);
        flight.body.fly(0.18);
        flight
    }

    /// The weak fields, one by one and by class, after `time`.
    fn weak(&self, body: &Body<3>, time: f64) -> Vec<(usize, Field<3>)> {
        let Self { system, plan, cells, .. } = self;
        let (mut fields, scratch) = (Vec::new(), &mut (Vec::new(), Ripples::default()));
        let images = |reach: i32| {
            offsets([-reach; 3], [reach; 3])
                .map(|n| Vector::from_fn(|a| f64::from(n[a]) * system.space.sides()[a]))
        };
        let (near, wide) = (plan.split.near, plan.split.wide);
        for (k, atom) in body.atoms.iter().enumerate() {
            let mut push = |class: usize, gradient: Vector<3>| {
                fields.push((class, std::array::from_fn(|j| gradient * f64::from(j == k))));
            };
            for other in (0..system.n).filter(|&other| other != atom.index) {
                let sibling = body.atoms.iter().position(|one| one.index == other);
                let points = [
                    sibling.map_or(cells.points[other], |j| body.point(system, j, time)),
                    body.point(system, k, time),
                ];
                let (r, product) =
                    (system.space.separation(points[0], points[1]), atom.charge * system.charges[other]);
                match sibling {
                    Some(_) => push(IMAGES, system.field().exact(r, &mut scratch.0).1 * product),
                    None => push(
                        OMITTED,
                        omitted_gradient((system, plan), points, (&mut scratch.0, &mut scratch.1)) * product,
                    ),
                }
                let radial = system.radial(atom.kind, system.kinds[other] as usize);
                let mut remote = Vector::ZERO;
                for image in images(12).filter(|image| sibling.is_none() || image.square() > 0.0) {
                    let distance = (r + image).square().sqrt().max(near.radius);
                    let gradient = (r + image) * (radial.slope(distance) / distance);
                    if distance < 15.0 {
                        push(CORES, gradient);
                    } else {
                        remote += gradient;
                    }
                }
                push(CORES, remote);
            }
        }
        for unit in (0..plan.units.len()).filter(|&unit| unit != body.unit) {
            let members = plan.units.members(unit);
            for image in images(2) {
                let head = cells.points[members[0].0];
                let mut field = Field::default();
                for (&(other, _), (k, atom)) in
                    members.iter().flat_map(|one| body.atoms.iter().enumerate().map(move |atom| (one, atom)))
                {
                    let r = system.space.separation(body.origin, head)
                        + image
                        + system.space.separation(head, cells.points[other])
                        - atom.after(time);
                    field[k] += r
                        * (atom.charge
                            * system.charges[other]
                            * (near.field(r.square()) - wide.field(r.square())));
                }
                fields.push((DIPOLES, field));
            }
        }
        fields
    }
}

#[test]
fn the_fields_sum_to_the_force() {
    for (seed, radii) in [[2.0, 2.0, 20.0], [1.5, 4.5, 9.0]].into_iter().enumerate() {
        let mut world = world(seed as u64, 1.0, 1.0, radii);
        for unit in [0, TRIMERS - 1, TRIMERS] {
            let mut flight = world.flight(unit);
            let (system, body) = (&world.system, &flight.body);
            let energy = |time: f64| {
                let mut points = world.cells.points.clone();
                (0..body.atoms.len()).for_each(|k| points[body.atoms[k].index] = body.point(system, k, time));
                let bonds = system
                    .topology
                    .factors
                    .iter()
                    .map(|one| one.energy(one.coordinate(&one.corners(&system.space, &points)).0).0)
                    .sum::<f64>();
                system
                    .ewald()
                    .totals(system, &Cells::new(system, world.plan.mesh, points), &Stop::default())
                    .unwrap()
                    .energy
                    - bonds
            };
            let exact = (8.0 * (energy(1e-3) - energy(-1e-3)) - (energy(2e-3) - energy(-2e-3))) / 12e-3;
            let weak: f64 = world.weak(body, 0.0).iter().map(|field| body.slope(&field.1)).sum();
            let layers: f64 =
                flight.surroundings.slopes((system, &world.plan), body).iter().map(|layer| layer.0).sum();
            assert!(
                (weak + layers - exact).abs() < 1e-6 * (1.0 + exact.abs()),
                "{weak} + {layers} is not {exact}"
            );
        }
    }
}

#[test]
fn layers_keep_within_their_stiffness() {
    for (seed, (prefactor, epsilon)) in [(1.0, 1e-6), (1e-6, 1.0)].into_iter().enumerate() {
        let mut world = world(seed as u64, prefactor, epsilon, [2.0, 2.0, 20.0]);
        for unit in (0..20).flat_map(|_| 0..TRIMERS + 2) {
            let mut flight = world.flight(unit);
            let (body, both) = (&mut flight.body, (&world.system, &*world.plan));
            body.fly(-0.18 * world.random.random::<f64>());
            let before = flight.surroundings.slopes(both, body);
            let time = flight.surroundings.horizon(both, body).min(0.02);
            body.fly(time);
            for (before, after) in before.into_iter().zip(flight.surroundings.slopes(both, body)) {
                assert!((after.0 - before.0).abs() <= before.1 * time + 1e-12, "{before:?} {after:?}");
            }
        }
    }
}

fn assert_count(count: u32, expected: f64) {
    assert!(
        expected > 1500.0 && (f64::from(count) - expected).abs() < 4.0 * expected.sqrt(),
        "{count} is not {expected}"
    );
}

#[test]
fn leftovers_have_their_rates() {
    // In each, another class prevails.
    for (seed, (prefactor, epsilon, radii), main) in [
        (1, (1.0, 1e-6, [2.0, 4.5, 7.0]), OMITTED),
        (2, (1.0, 1e-6, [2.0, 4.5, 30.0]), IMAGES),
        (3, (1e-6, 1.0, [2.0, 2.0, 20.0]), CORES),
    ] {
        let mut world = world(seed, prefactor, epsilon, radii);
        let mut flight = world.flight(1);
        let (fields, body) = (world.weak(&flight.body, 0.0), &flight.body);
        let rate = |wanted: &dyn Fn(usize) -> bool| {
            fields
                .iter()
                .filter(|one| wanted(one.0))
                .map(|one| one.1[0].dot(body.atoms[0].velocity).max(0.0))
                .sum::<f64>()
                / body.atoms[0].speed
        };
        let (all, mut count, next) = (rate(&|class| class != DIPOLES), 0, &mut Next::default());
        assert!(rate(&|class| class == main) > 0.8 * all);
        while flight.drizzle.path_due(0) * all < 3000.0 {
            let (place, ripples) =
                ((&world.system, &*world.plan, &world.cells), &mut flight.surroundings.ripples);
            count += u32::from(
                flight.drizzle.decide(place, (body, 0, 0.0), next, ripples, &mut world.random).unwrap(),
            );
        }
        assert_count(count, 3000.0);
    }
}

#[test]
fn molecular_factors_have_their_rates() {
    const TIME: f64 = 0.004;
    let mut world = world(1, 30.0, 1.0, [1.5, 4.5, 20.0]);
    // Next to the stretched trimer, that one itself, and an ion.
    for unit in [TRIMERS - 2, TRIMERS - 1, TRIMERS] {
        let flight = world.flight(unit);
        assert_eq!(flight.partners.oversize().collect::<Vec<_>>(), [TRIMERS - 1]);
        let fields = world.weak(&flight.body, TIME / 2.0);
        let rate: f64 =
            fields.iter().filter(|one| one.0 == DIPOLES).map(|one| flight.body.slope(&one.1).max(0.0)).sum();
        let (chance, mut count) = (-(-rate * TIME).exp_m1(), 0);
        let rounds = (3000.0 / chance) as u32;
        for _ in 0..rounds {
            let (next, place) =
                (&mut Next { time: TIME, ..Next::default() }, (&world.system, &*world.plan, &world.cells));
            flight
                .partners
                .first_event(place, &flight.body, next, &mut world.random, &mut Tally::default())
                .unwrap();
            count += u32::from(next.found);
        }
        assert_count(count, chance * f64::from(rounds));
    }
}

#[test]
fn a_bounce_reverses_the_slope_and_keeps_the_law_of_the_velocities() {
    const DRAWS: u32 = 40_000;
    let mut world = world(1, 1.0, 1.0, [2.0, 2.0, 20.0]);
    let (mut body, random) = (world.flight(0).body, &mut world.random);
    let wall: Field<3> = std::array::from_fn(|k| Vector::along(0, f64::from(k == 0)));
    // With a wrong law or a wrong bounce, the first two atoms' covariance changes along the wall's normal.
    let (mut velocities, mut change) = ([Vector::ZERO; 3], 0.0);
    for _ in 0..DRAWS {
        draw_velocities(0..3, &mut velocities, random);
        body.atoms.iter_mut().zip(velocities).for_each(|(atom, velocity)| atom.velocity = velocity);
        let slope = body.slope(&wall);
        body.bounce(&wall);
        assert!((body.slope(&wall) + slope).abs() < 1e-14);
        change += body.atoms[0].velocity[0] * body.atoms[1].velocity[0] - velocities[0][0] * velocities[1][0];
    }
    // One draw scatters by 1.2.
    assert!(change.abs() < 4.0 * 1.2 * f64::from(DRAWS).sqrt(), "{change}");
}
