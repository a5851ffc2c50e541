//! Which devices of a puzzle could be swapped without changing anything.

use berth_abi::Quantity;

use super::puzzle::{Choice, Cost, Numbering, Puzzle, Tag};

#[derive(Clone, Copy, PartialEq)]
enum Users {
    None,
    One { device: usize },
    Several,
}

/// A stock, described without naming the device.
#[derive(PartialEq, Eq, Hash)]
enum Source {
    Shared { stock: usize },
    Own { number: usize, amount: Quantity },
}

/// What one menu says of a device.
#[derive(PartialEq, Eq, Hash)]
struct Entry<'a> {
    menu: usize,
    costs: Vec<(Source, Quantity)>,
    opening_costs: Vec<(Source, Quantity)>,
    tags: &'a [Tag],
}

fn users_of_stocks(puzzle: &Puzzle) -> Vec<Users> {
    let mut users = vec![Users::None; puzzle.stocks.len()];
    for Choice { device, costs, opening_costs, .. } in puzzle.menus.iter().flatten() {
        let alone = Users::One { device: *device };
        for cost in costs.iter().chain(opening_costs) {
            let is_alone = [Users::None, alone].contains(&users[cost.stock]);
            users[cost.stock] = if is_alone { alone } else { Users::Several };
        }
    }
    users
}

/// A number for each device. Two with the same number are alike for as long as neither is chosen.
pub fn likenesses(puzzle: &Puzzle) -> Vec<usize> {
    let users = users_of_stocks(puzzle);
    let mut own_stocks = Vec::from_iter((0..puzzle.devices).map(|_| Numbering::default()));
    let mut entries = Vec::from_iter((0..puzzle.devices).map(|_| Vec::new()));
    for (menu, choices) in puzzle.menus.iter().enumerate() {
        for choice in choices {
            let mut describe = |&Cost { stock, amount }: &Cost| {
                if users[stock] == Users::Several {
                    return (Source::Shared { stock }, amount);
                }
                let number = own_stocks[choice.device].of(stock);
                (Source::Own { number, amount: puzzle.stocks[stock].amount }, amount)
            };
            let costs = choice.costs.iter().map(&mut describe).collect();
            let opening_costs = choice.opening_costs.iter().map(&mut describe).collect();
            entries[choice.device].push(Entry { menu, costs, opening_costs, tags: &choice.tags });
        }
    }
    let mut likenesses = Numbering::default();
    entries.into_iter().map(|entries| likenesses.of(entries)).collect()
}
