//! Interpolation in the plane, on the Delaunay triangulation of the readings.

use serde::{Deserialize, Serialize};
use spade::{DelaunayTriangulation, HasPosition, Point2, Triangulation, mitigate_underflow};

use super::cell::{Cell, Face, hull};
use super::extent::{Extent, best_axis, difference, dot, each};
use super::layout::Layout;
use super::model::{Model, Pieces};
use super::readings::{Reading, is_usable};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Interpolator {
    /// Otherwise linear.
    pub is_nearest: bool,
    /// There are no values in a triangle with a longer side.
    pub max_gap: Option<f64>,
    /// Not together with a gap.
    pub extrapolates: bool,
}

struct Vertex(Point2<f64>, usize);

impl HasPosition for Vertex {
    type Scalar = f64;

    fn position(&self) -> Point2<f64> {
        self.0
    }
}

/// Sites, by their places, and how they are joined.
struct Mesh<'a> {
    sites: &'a [Reading],
    extent: Extent,
    /// Anticlockwise. There are none if the sites are on a line.
    triangles: Vec<[usize; 3]>,
    edges: Vec<[usize; 2]>,
}

impl Interpolator {
    /// Roughly, of a field in memory.
    pub(super) const BYTES_PER_SITE: usize = 1024;

    /// `None` unless there are sites, and they are usable and in order.
    pub(super) fn pieces(&self, sites: &[Reading]) -> Option<Pieces> {
        let mesh = Mesh::new(sites)?;
        let mut pieces = Pieces { variables: 2, degree: 1, extent: mesh.extent, cells: Vec::new(), models: Vec::new() };
        if self.is_nearest {
            pieces.cells = self.nearest_cells(&mesh);
            pieces.models = sites.iter().map(|site| Model::exact(site.at, vec![site.value])).collect();
            pieces.degree = 0;
        } else {
            let outer = if self.extrapolates { mesh.surroundings() } else { Vec::new() };
            for (cell, model) in outer.into_iter().chain(self.spans(&mesh)) {
                pieces.cells.push(Cell { model: pieces.models.len(), ..cell });
                pieces.models.push(model);
            }
        }
        Some(pieces)
    }

    /// The triangles, or the stretches of a line, that are bridged.
    fn spans(&self, mesh: &Mesh) -> Vec<(Cell, Model)> {
        let slack = mesh.extent.slack();
        let bridges = |a: usize, b: usize| {
            let step = difference(mesh.sites[a].at, mesh.sites[b].at);
            self.max_gap.is_none_or(|gap| dot(step, step).sqrt() <= gap + slack[0] + slack[1])
        };
        if mesh.triangles.is_empty() {
            return mesh.edges.iter().filter(|&&[a, b]| bridges(a, b)).map(|&edge| mesh.segment(edge)).collect();
        }
        let bridged = mesh.triangles.iter().filter(|&&[a, b, c]| bridges(a, b) && bridges(b, c) && bridges(c, a));
        bridged.map(|&corners| mesh.triangle(corners)).collect()
    }

    fn nearest_cells(&self, mesh: &Mesh) -> Vec<Cell> {
        let (extent, slack) = (mesh.extent, mesh.extent.slack());
        let mut bisectors = vec![Vec::new(); mesh.sites.len()];
        for (own, other) in mesh.edges.iter().flat_map(|&[a, b]| [(a, b), (b, a)]) {
            let (from, to) = (mesh.sites[own].at, mesh.sites[other].at);
            bisectors[own].push(Face::new(each(from, to, f64::midpoint), difference(to, from)));
        }
        let cells = bisectors.into_iter().enumerate().map(|(model, faces)| Cell { bounds: extent, faces, model });
        let cells = cells.filter_map(|cell| cell.cut(&[], slack));
        if self.extrapolates {
            let rim = extent.widened(slack.map(|slack| -slack));
            let is_inner = |own: &Extent| (0..2).all(|at| rim.low[at] < own.low[at] && own.high[at] < rim.high[at]);
            return cells
                .map(|cell| if is_inner(&cell.bounds) { cell } else { unbounded(cell.faces, cell.model) })
                .collect();
        }
        if self.max_gap.is_none() {
            let hull = hull(mesh.sites.iter().map(|site| site.at));
            return cells.filter_map(|cell| cell.cut(&hull, slack)).collect();
        }
        let bridged = Layout::new(extent, self.spans(mesh).into_iter().map(|(cell, _)| cell).collect());
        let mut parts = Vec::new();
        for cell in cells {
            bridged.for_each_near(&cell.bounds, &mut |place| {
                let span = &bridged.cells[place];
                parts.extend(
                    Cell { bounds: cell.bounds.intersection(&span.bounds), ..cell.clone() }.cut(&span.faces, slack),
                );
            });
        }
        parts
    }
}

impl<'a> Mesh<'a> {
    fn new(sites: &'a [Reading]) -> Option<Self> {
        if sites.is_empty() || !sites.iter().flat_map(|site| site.at).all(is_usable) {
            return None;
        }
        let extent = Extent::around(sites.iter().map(|site| site.at));
        let vertex =
            |(place, site): (usize, &Reading)| Vertex(mitigate_underflow(Point2::new(site.at[0], site.at[1])), place);
        let delaunay =
            DelaunayTriangulation::<Vertex>::bulk_load(sites.iter().enumerate().map(vertex).collect()).ok()?;
        // Sites that rounding has put just off a line make triangles whose slopes mean nothing.
        let slack = extent.slack().map(|slack| slack / 2.0);
        let has_area = |&[a, b, c]: &[usize; 3]| {
            [[a, b, c], [b, c, a], [c, a, b]].iter().all(|&[from, to, apex]| {
                let side = Face::along(sites[from].at, sites[to].at);
                -side.height(&sites[apex].at) > side.reach(slack)
            })
        };
        let triangles = delaunay.inner_faces().map(|face| face.vertices().map(|corner| corner.data().1));
        let triangles: Vec<_> = triangles.filter(has_area).collect();
        let edges = if triangles.is_empty() {
            let (axis, mut order) = (best_axis(2, |axis| extent.width(axis)), Vec::from_iter(0..sites.len()));
            order.sort_by(|&a, &b| sites[a].at[axis].total_cmp(&sites[b].at[axis]));
            order.windows(2).map(|pair| [pair[0], pair[1]]).collect()
        } else {
            delaunay.undirected_edges().map(|edge| edge.vertices().map(|end| end.data().1)).collect()
        };
        Some(Self { sites, extent, triangles, edges })
    }

    fn triangle(&self, corners: [usize; 3]) -> (Cell, Model) {
        let [a, b, c] = corners.map(|corner| self.sites[corner]);
        let (u, v) = (difference(b.at, a.at), difference(c.at, a.at));
        let (along_u, along_v, area) = (b.value - a.value, c.value - a.value, u[0] * v[1] - u[1] * v[0]);
        let plane = vec![a.value, (along_u * v[1] - along_v * u[1]) / area, (along_v * u[0] - along_u * v[0]) / area];
        let faces = vec![Face::along(a.at, b.at), Face::along(b.at, c.at), Face::along(c.at, a.at)];
        (Cell { bounds: Extent::around([a.at, b.at, c.at]), faces, model: 0 }, Model::exact(a.at, plane))
    }

    /// Its polynomial is level across the line.
    fn segment(&self, ends: [usize; 2]) -> (Cell, Model) {
        let [a, b] = ends.map(|end| self.sites[end]);
        let step = difference(b.at, a.at);
        let rate = (b.value - a.value) / dot(step, step).max(f64::MIN_POSITIVE);
        let faces = vec![Face::along(a.at, b.at), Face::along(b.at, a.at)];
        let cell = Cell { bounds: Extent::around([a.at, b.at]), faces, model: 0 };
        (cell, Model::exact(a.at, vec![a.value, rate * step[0], rate * step[1]]))
    }

    /// The plane outside the hull, with the value at the hull's nearest point: a strip for each side, and a wedge for
    /// each corner.
    fn surroundings(&self) -> Vec<(Cell, Model)> {
        let level = |site: &Reading| Model::exact(site.at, vec![site.value, 0.0, 0.0]);
        if let [site] = self.sites {
            return vec![(unbounded(Vec::new(), 0), level(site))];
        }
        let mut sides: Vec<_> = self.triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).collect();
        sides.sort_unstable();
        let rim: Vec<_> = if sides.is_empty() {
            self.edges.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect()
        } else {
            sides.iter().copied().filter(|&[a, b]| sides.binary_search(&[b, a]).is_err()).collect()
        };
        let mut onwards = vec![Vec::new(); self.sites.len()];
        rim.iter().for_each(|&[from, to]| onwards[from].push(to));
        let (mut wedges, mut strips) = (Vec::new(), Vec::new());
        for &[from, to] in &rim {
            let (a, b) = (self.sites[from].at, self.sites[to].at);
            let (forwards, backwards) = (difference(b, a), difference(a, b));
            let faces = vec![Face::along(b, a), Face::new(a, backwards), Face::new(b, forwards)];
            strips.push((unbounded(faces, 0), self.segment([from, to]).1));
            let c = self.sites[onwards[to].iter().copied().find(|&next| next != from).unwrap_or(from)].at;
            // A corner that rounding has bent inwards must not claim the inside.
            let inwards = each(Face::along(b, a).normal(), Face::along(c, b).normal(), |a, b| a + b);
            let faces = vec![Face::new(b, backwards), Face::new(b, difference(c, b)), Face::new(b, inwards)];
            wedges.push((unbounded(faces, 0), level(&self.sites[to])));
        }
        wedges.into_iter().chain(strips).collect()
    }
}

fn unbounded(faces: Vec<Face>, model: usize) -> Cell {
    Cell { bounds: Extent::ALL, faces, model }
}
