package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// WidensByUndoing reports whether a document would allow more than the stored one by dropping what a copy added to it,
// or to an earlier version of it. The name is that of the entry, and the zero time means the present.
func (r *Recognizer) WidensByUndoing(kind Kind, name string, stored, stated *policy.Document, now time.Time) bool {
	compare := access.ComparePolicies
	if kind == KindBucket {
		compare = access.CompareBucketPolicies
	}
	gainsOver := func(old *policy.Document) bool { return compare(old, stated, now, r.server).MayGain() }
	return slices.ContainsFunc(r.draftsThatKeep(kind, name, stored, stated), gainsOver) && gainsOver(stored)
}

// draftsThatKeep returns those translations of a document that have a limit which it lacks and the stored one has.
func (r *Recognizer) draftsThatKeep(kind Kind, name string, stored, stated *policy.Document) []*policy.Document {
	// A document with a copy's mark was made from the translation, so its author has seen what it leaves out.
	if stated.Empty() || hasPinMark(stated) || HasGuard(stated) {
		return nil
	}
	dropped := droppedLimits(r.withoutGrants(kind, stored), stated)
	if len(dropped) == 0 {
		return nil
	}
	var keeping []*policy.Document
	for _, origin := range r.stops {
		if origin.IsKindOf(r.server) {
			continue
		}
		for _, to := range firstAndLast(r.server.Candidates()) {
			translated := r.drafts(kind, name, heldPolicy{origin, stated}, to)[0].document
			for l := range limitsOf(translated) {
				if dropped[l] {
					keeping = append(keeping, translated)
					break
				}
			}
		}
	}
	return keeping
}

// withoutGrants leaves out what grants wrote, whose limits resemble those of a translation.
func (r *Recognizer) withoutGrants(kind Kind, stored *policy.Document) *policy.Document {
	write := grant.Writer(grant.Policy)
	switch kind {
	case KindBucket:
		_, rest := grant.Anonymous(stored)
		return rest
	case KindKey:
		write = grant.Narrowing
	case KindPolicy:
	}
	if _, isGrants := write.Recognize(r.server, stored); isGrants {
		return nil
	}
	return stored
}

func droppedLimits(stored, stated *policy.Document) map[limit]bool {
	var named []string
	for _, s := range stated.Statements {
		if s.Effect == policy.Allow {
			named = append(named, s.Actions...)
		}
	}
	dropped, kept := limitsOf(stored), limitsOf(stated)
	maps.DeleteFunc(dropped, func(l limit, _ bool) bool {
		// Adding to a list is an everyday edit. Only a list that spells out a pattern tells of a copy.
		isExtended := l.allowed != "" && len(iam.Without(strings.Fields(l.allowed), named)) == 0
		return kept[l.unmarked()] || isExtended
	})
	return dropped
}

// limit is a part of a statement by which it can keep a caller from a resource: an action that it denies there,
// a condition, the list of what it allows, or the resource's own pattern. An edit leaves the other limits as they are.
type limit struct {
	resource, denied, condition, allowed string
	// marked is true in a statement whose Sid says that a copy wrote it, which tells it from an author's or a grant's.
	marked bool
}

func (l limit) unmarked() limit {
	l.marked = false
	return l
}

func limitsOf(document *policy.Document) map[limit]bool {
	limits := map[limit]bool{}
	if document.Empty() {
		return limits
	}
	for _, s := range document.Statements {
		resources, denied, conditions := slices.Concat(s.Resources, s.NotResources), []string{""}, []string{""}
		if len(resources) == 0 {
			resources = []string{""}
		}
		if s.Effect != policy.Allow {
			denied = s.Actions
		}
		for _, c := range s.Conditions {
			conditions = append(conditions, fmt.Sprintf("%s %s %q", c.Operator, c.Key, iam.NameSet(c.Values)))
		}
		marked := s.Sid == guardSid || isMarkedAsPinned(s)
		for _, resource := range resources {
			if s.Effect == policy.Allow {
				limits[limit{resource: resource, allowed: strings.Join(iam.NameSet(s.Actions), " "), marked: marked}] = true
			}
			for _, action := range denied {
				for _, condition := range conditions {
					limits[limit{resource: resource, denied: action, condition: condition, marked: marked}] = true
				}
			}
		}
	}
	return limits
}
