package access

import (
	"fmt"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// asSideEffect returns the question about another call that can do what a question asks, if the server has one.
func (s *Snapshot) asSideEffect(question request) (request, backend.SideEffect, bool) {
	effect, exists := s.Server.StandInFor(question.Action)
	question.Action = effect.Call
	switch {
	case effect.AnyKey:
		question.Object = "*"
	case exists && policy.TargetOf(effect.Call) == policy.TargetServer:
		question.Bucket = ""
	}
	return question, effect, exists
}

// noteOnSideEffect says if a subject that is refused a call can have its effect by another.
func (s *Snapshot) noteOnSideEffect(subject Subject, question request) []string {
	other, effect, exists := s.asSideEffect(question)
	if !exists || !newFinder(s, other).find(subject).Possible() {
		return nil
	}
	return []string{fmt.Sprintf("On %s, %s may still let it %s.", s.Server.Title(), effect.Call, effect.Does)}
}

// noteOnOtherHolders names those who are not listed in full for a call, and can have its effect by another.
func (s *Snapshot) noteOnOtherHolders(question request, listed []Holder) []string {
	const shown = 4
	other, effect, exists := s.asSideEffect(question)
	if !exists {
		return nil
	}
	isListed := map[Identity]bool{}
	for _, holder := range listed {
		isLimited := holder.Where != "" || len(holder.Except) > 0
		isListed[Identity{Type: holder.Type, Name: holder.Name}] = !effect.AnyKey || !isLimited
	}
	var names []string
	for _, holder := range s.holdersOf(other) {
		if !isListed[Identity{Type: holder.Type, Name: holder.Name}] {
			names = append(names, holder.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	const note = "On %s, %s also lets these %s: %s."
	return []string{fmt.Sprintf(note, s.Server.Title(), effect.Call, effect.Does, phrase.Some(names, shown))}
}
