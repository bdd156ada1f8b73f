package translate

import (
	"fmt"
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
	dropped := limitsBeyond(r.withoutGrants(kind, stored), stated)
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
			for l := range limitsBeyond(translated, stated) {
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

// limit is a part of a statement by which it can keep a caller from a resource: an action that it denies, a condition,
// the list of what it allows, or the form of the resource. It leaves out which resource, since edits change that most.
type limit struct {
	form                       resourceForm
	denied, condition, allowed string
	// marked is true in a statement whose Sid says that a copy wrote it, which tells it from an author's.
	marked bool
}

type resourceForm uint8

const (
	wholeBuckets resourceForm = iota
	objects
	// objectsAlone is how a translation keeps MinIO from taking BUCKET/* for the bucket.
	objectsAlone
)

func formOf(resource string) resourceForm {
	switch {
	case strings.HasSuffix(resource, "/?*"):
		return objectsAlone
	case strings.ContainsAny(resource, "/*"):
		return objects
	default:
		return wholeBuckets
	}
}

type placedLimit struct {
	limit
	resource string
}

// limitsBeyond returns the limits that a document puts on some resource, and that the stated one does not put there.
func limitsBeyond(document, stated *policy.Document) map[limit]bool {
	var named []string
	for _, s := range stated.Statements {
		if s.Effect == policy.Allow {
			named = append(named, s.Actions...)
		}
	}
	beyond, kept := map[limit]bool{}, limitsOf(stated)
	for placed := range limitsOf(document) {
		unmarked := placed
		unmarked.marked = false
		// Adding to a list is an everyday edit. Only a list that spells out a pattern tells of a copy.
		isExtended := placed.allowed != "" && len(iam.Without(strings.Fields(placed.allowed), named)) == 0
		switch {
		case kept[unmarked] || isExtended:
		case placed.marked:
			beyond[limit{marked: true}] = true // The mark is proof enough, whatever the edit has done to the rest.
		default:
			beyond[placed.limit] = true
		}
	}
	return beyond
}

func limitsOf(document *policy.Document) map[placedLimit]bool {
	limits := map[placedLimit]bool{}
	if document.Empty() {
		return limits
	}
	for _, s := range document.Statements {
		resources := slices.Concat(s.Resources, s.NotResources)
		if len(resources) == 0 {
			resources = []string{""}
		}
		unplaced := limitsOfStatement(s)
		for _, resource := range resources {
			form := formOf(resource)
			for _, l := range unplaced {
				l.form, l.marked = form, s.Sid == guardSid || isMarkedAsPinned(s)
				limits[placedLimit{l, resource}] = true
			}
			if form == objectsAlone {
				limits[placedLimit{limit{form: form}, resource}] = true
			}
		}
	}
	return limits
}

func limitsOfStatement(s policy.Statement) []limit {
	var limits []limit
	denied := s.Actions
	if s.Effect == policy.Allow {
		limits, denied = []limit{{allowed: strings.Join(iam.NameSet(s.Actions), " ")}}, []string{""}
	}
	for _, action := range denied {
		if action != "" {
			limits = append(limits, limit{denied: action})
		}
		for _, c := range s.Conditions {
			test := fmt.Sprintf("%s %s %q", c.Operator, c.Key, iam.NameSet(c.Values))
			limits = append(limits, limit{denied: action, condition: test})
		}
	}
	return limits
}
