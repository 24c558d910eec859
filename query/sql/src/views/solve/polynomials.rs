//! SQL conditions and expressions, as polynomials in the views' variables and values.

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Cast, Expr, ExprSchemable, Operator, cast, lit};
use markhive_engine::views::{Formula, Relation};

use super::continuous::Continuous;
use super::refusals;
use crate::views::columns::Role;
use crate::views::coverage::Coverage;
use crate::views::question::{Cases, Operand, Question, Rule};

/// Each `abs` doubles them.
const MOST_CASES: usize = 64;

pub struct Compiler<'a> {
    table: &'a Continuous<'a>,
    /// The step's, which all its questions share.
    arguments: &'a mut Vec<Expr>,
    operands: Vec<Operand>,
    values: Vec<(usize, usize)>,
}

impl<'a> Compiler<'a> {
    /// Without a formula, it asks only where the conditions hold. The parts that are fixed become arguments.
    pub fn question(
        table: &'a Continuous<'a>,
        conditions: &[Expr],
        formula: Option<&Expr>,
        arguments: &'a mut Vec<Expr>,
    ) -> Result<Question> {
        let mut compiler = Self { table, arguments, operands: Vec::new(), values: Vec::new() };
        let cases = match formula {
            Some(formula) if table.variable(formula).is_some() => compiler.position(formula),
            Some(formula) => compiler.cases(formula)?,
            None => vec![(Rule::All(Vec::new()), Formula::Constant(1.0))],
        };
        let rule = Rule::All(conditions.iter().map(|it| compiler.rule(it, true)).collect::<Result<_>>()?);
        let coverages =
            (0..table.views.len()).filter_map(|view| compiler.coverage(view, conditions, formula)).collect();
        let Self { operands, mut values, .. } = compiler;
        for view in 0..table.views.len() {
            if values.iter().all(|&(own, _)| own != view) {
                values.push((view, 0));
            }
        }
        Ok(Question { operands, values, rule, cases, coverages })
    }

    /// `None` if the question needs every value of the view that it names.
    fn coverage(&self, view: usize, conditions: &[Expr], formula: Option<&Expr>) -> Option<Coverage> {
        let named = self.values.iter().filter(|own| own.0 == view).map(|own| own.1);
        let (needed, mut optional): (Vec<_>, Vec<_>) = named.partition(|&value| {
            conditions.iter().chain(formula).any(|expr| self.needs(expr, true, (view, Role::Value(value))))
        });
        // A side that names none of the view's values stands for its first.
        if needed.is_empty() && optional.len() == 1 && optional[0] != 0 {
            optional.insert(0, 0);
        }
        (!optional.is_empty() && needed.len() + optional.len() > 1).then_some(Coverage { view, needed, optional })
    }

    /// Whether it cannot be true (or false, if not `wanted`) where the symbol is null.
    fn needs(&self, expr: &Expr, wanted: bool, symbol: (usize, Role)) -> bool {
        match expr {
            Expr::Not(inner) => self.needs(inner, !wanted, symbol),
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
                let [left, right] = [left, right].map(|side| self.needs(side, wanted, symbol));
                if (*op == Operator::And) == wanted { left || right } else { left && right }
            }
            _ => expr.exists(|part| Ok(self.table.symbol(part) == Some(symbol))).unwrap_or(true),
        }
    }

    /// Where the condition is true or, if not `wanted`, where it is false.
    fn rule(&mut self, condition: &Expr, wanted: bool) -> Result<Rule> {
        if condition.is_volatile() {
            return Err(self.refusal(condition));
        }
        if self.table.is_fixed(condition) {
            let flag = cast(condition.clone(), DataType::Boolean);
            return Ok(Rule::Flag(place_of(self.arguments, if wanted { flag } else { !flag })));
        }
        let joined = |is_all: bool, rules| if is_all { Rule::All(rules) } else { Rule::Any(rules) };
        match condition {
            Expr::Not(inner) => self.rule(inner, !wanted),
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
                Ok(joined((*op == Operator::And) == wanted, vec![self.rule(left, wanted)?, self.rule(right, wanted)?]))
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if relation(*op).is_some() => {
                self.comparison(left, if wanted { *op } else { op.negate().unwrap_or(*op) }, right)
            }
            Expr::Between(Between { expr, negated, low, high }) => {
                let [above, below] = [Expr::clone(expr).gt_eq(*low.clone()), Expr::clone(expr).lt_eq(*high.clone())];
                self.rule(&above.and(below), wanted != *negated)
            }
            Expr::InList(InList { expr, list, negated }) => {
                let each = list.iter().map(|one| self.rule(&Expr::clone(expr).eq(one.clone()), wanted != *negated));
                Ok(joined(wanted == *negated, each.collect::<Result<_>>()?))
            }
            // A question is asked only where the values that it names are defined.
            Expr::IsNotNull(inner) if wanted && self.table.symbol(inner).is_some() => {
                if self.table.variable(inner).is_none() {
                    self.cases(inner)?;
                }
                Ok(Rule::All(Vec::new()))
            }
            _ => Err(self.refusal(condition)),
        }
    }

    fn comparison(&mut self, left: &Expr, operator: Operator, right: &Expr) -> Result<Rule> {
        let turned = operator.swap().and_then(relation).map(|relation| (right, relation, left));
        for (one, relation, other) in
            relation(operator).map(|relation| (left, relation, right)).into_iter().chain(turned)
        {
            if let Some((view, role @ Role::Variable(variable))) = self.table.symbol(one)
                && self.table.is_fixed(other)
            {
                let position = self.table.as_position(other.clone(), &role.data_type(&self.table.views[view].view))?;
                return Ok(Rule::Variable { variable, relation, argument: place_of(self.arguments, position) });
            }
        }
        let relation = relation(operator).ok_or_else(|| self.refusal(left))?;
        let mut cases = self.combined(left, right, |left, right| left - right)?;
        if cases.len() == 1 {
            return Ok(Rule::Compare(cases.remove(0).1, relation));
        }
        Ok(Rule::Any(cases.into_iter().map(|(rule, it)| Rule::All(vec![rule, Rule::Compare(it, relation)])).collect()))
    }

    fn cases(&mut self, expr: &Expr) -> Result<Cases> {
        let table = self.table;
        if table.is_fixed(expr) {
            let kind = expr.get_type(table.rows.schema())?;
            if expr.is_volatile() || !(kind.is_numeric() || kind.is_string() || kind.is_null()) {
                return Err(self.refusal(expr));
            }
            let argument = place_of(self.arguments, cast(expr.clone(), DataType::Float64));
            return Ok(self.operand(Operand::Argument(argument)));
        }
        let each = |cases: Cases, change: &dyn Fn(Formula) -> Formula| -> Cases {
            cases.into_iter().map(|(rule, formula)| (rule, change(formula))).collect()
        };
        match expr {
            Expr::Column(_) => match table.symbol(expr) {
                Some((view, Role::Value(value))) => {
                    let place = place_of(&mut self.values, (view, value));
                    Ok(self.operand(Operand::Value(place)))
                }
                Some((view, role @ Role::Variable(_))) if role.data_type(&table.views[view].view).is_numeric() => {
                    Ok(self.position(expr))
                }
                _ => Err(self.refusal(expr)),
            },
            Expr::Negative(inner) => Ok(each(self.cases(inner)?, &|formula| -formula)),
            Expr::Cast(Cast { expr, field }) if *field.data_type() == DataType::Float64 => self.cases(expr),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
                Operator::Plus => self.combined(left, right, |left, right| left + right),
                Operator::Minus => self.combined(left, right, |left, right| left - right),
                Operator::Multiply => self.combined(left, right, |left, right| left * right),
                Operator::Divide if table.is_fixed(right) => {
                    self.combined(left, &(lit(1.0) / cast(*right.clone(), DataType::Float64)), |left, right| {
                        left * right
                    })
                }
                _ => Err(self.refusal(expr)),
            },
            Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
                ("power", [base, exponent]) => {
                    let exponent = table.constant_number(exponent).filter(|it| f64::from(*it as u8) == *it);
                    let exponent = exponent.ok_or_else(|| self.refusal(expr))? as u32;
                    Ok(each(self.cases(base)?, &|formula| formula.power(exponent)))
                }
                ("abs", [inner]) => {
                    let halves = |(rule, formula): (Rule, Formula)| {
                        let side = |relation| Rule::All(vec![rule.clone(), Rule::Compare(formula.clone(), relation)]);
                        [(side(Relation::GreaterOrEqual), formula.clone()), (side(Relation::Less), -formula.clone())]
                    };
                    let cases: Cases = self.cases(inner)?.into_iter().flat_map(halves).collect();
                    if cases.len() > MOST_CASES { Err(self.refusal(expr)) } else { Ok(cases) }
                }
                ("date_part", [unit, time]) if table.variable(time).is_some() => {
                    let is_epoch = table.constant(unit).is_some_and(|it| it.to_string().eq_ignore_ascii_case("epoch"));
                    if is_epoch { Ok(self.position(time)) } else { Err(self.refusal(expr)) }
                }
                _ => Err(self.refusal(expr)),
            },
            _ => Err(self.refusal(expr)),
        }
    }

    fn combined(&mut self, left: &Expr, right: &Expr, combine: fn(Formula, Formula) -> Formula) -> Result<Cases> {
        let (lefts, rights) = (self.cases(left)?, self.cases(right)?);
        if lefts.len() * rights.len() > MOST_CASES {
            return Err(self.refusal(right));
        }
        let pairs = lefts.iter().flat_map(|left| rights.iter().map(move |right| (left.clone(), right.clone())));
        Ok(pairs.map(|((one, left), (other, right))| (Rule::All(vec![one, other]), combine(left, right))).collect())
    }

    /// A variable as a number. A time is in seconds since 1970.
    fn position(&mut self, variable: &Expr) -> Cases {
        self.operand(Operand::Variable(self.table.variable(variable).unwrap_or_default()))
    }

    fn operand(&mut self, operand: Operand) -> Cases {
        vec![(Rule::All(Vec::new()), Formula::Value(place_of(&mut self.operands, operand)))]
    }

    fn refusal(&self, part: &Expr) -> datafusion::common::DataFusionError {
        refusals::not_polynomial(part, &self.table.views[0].view)
    }
}

/// Adds the item to the list, unless it is there.
pub fn place_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn relation(operator: Operator) -> Option<Relation> {
    Some(match operator {
        Operator::Lt => Relation::Less,
        Operator::LtEq => Relation::LessOrEqual,
        Operator::Eq => Relation::Equal,
        Operator::NotEq => Relation::NotEqual,
        Operator::GtEq => Relation::GreaterOrEqual,
        Operator::Gt => Relation::Greater,
        _ => return None,
    })
}
