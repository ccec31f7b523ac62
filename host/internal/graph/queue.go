package graph

import "container/heap"

// queue is a priority queue of nodes.
type queue struct {
	nodes  []*node
	before func(a, b *node) bool
}

// byRank puts the longest chain first, and otherwise keeps the given order.
func byRank(a, b *node) bool {
	if a.rank != b.rank {
		return a.rank > b.rank
	}
	return a.index < b.index
}

func byWake(a, b *node) bool { return a.wake.Before(b.wake) }

func (q *queue) add(n *node) { heap.Push(q, n) }
func (q *queue) take() *node { return heap.Pop(q).(*node) }

func (q *queue) Len() int           { return len(q.nodes) }
func (q *queue) Less(i, j int) bool { return q.before(q.nodes[i], q.nodes[j]) }
func (q *queue) Swap(i, j int)      { q.nodes[i], q.nodes[j] = q.nodes[j], q.nodes[i] }
func (q *queue) Push(n any)         { q.nodes = append(q.nodes, n.(*node)) }

func (q *queue) Pop() any {
	last := len(q.nodes) - 1
	n := q.nodes[last]
	q.nodes = q.nodes[:last]
	return n
}
