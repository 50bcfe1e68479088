//! The strongly connected components of a graph: the loops among blocks, and the recursion among functions.

/// The components of the graph in which node `n` has edges to `edges[n]`. Each comes after all that
/// it reaches. This is Tarjan's algorithm, with its own stack.
pub(super) fn components(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const UNSEEN: usize = usize::MAX;
    const FINISHED: usize = usize::MAX - 1;
    // For each node, the lowest position on `open` that it is known to reach.
    let mut lowest = vec![UNSEEN; edges.len()];
    let (mut open, mut path, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for start in 0..edges.len() {
        let mut entering = Some(start).filter(|&start| lowest[start] == UNSEEN);
        loop {
            if let Some(node) = entering.take() {
                lowest[node] = open.len();
                path.push((node, open.len(), 0));
                open.push(node);
            }
            let Some(&mut (node, position, ref mut followed)) = path.last_mut() else { break };
            match edges[node].get(*followed) {
                Some(&next) if lowest[next] == UNSEEN => entering = Some(next),
                Some(&next) => (lowest[node], *followed) = (lowest[node].min(lowest[next]), *followed + 1),
                None => {
                    path.pop();
                    if lowest[node] == position {
                        let members = open.split_off(position);
                        members.iter().for_each(|&member| lowest[member] = FINISHED);
                        found.push(members);
                    }
                }
            }
        }
    }
    found
}

/// Whether a path leads from a component back into it.
pub(super) fn is_cycle(edges: &[Vec<usize>], component: &[usize]) -> bool {
    component.len() > 1 || edges[component[0]].contains(&component[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_follow_what_they_reach() {
        let edges = [vec![1], vec![2, 4], vec![3], vec![1, 2], vec![4], vec![0]];
        let found = components(&edges);
        assert_eq!(found, [vec![4], vec![1, 2, 3], vec![0], vec![5]]);
        assert_eq!(found.iter().map(|it| is_cycle(&edges, it)).collect::<Vec<_>>(), [true, true, false, false]);
    }
}
