package policy

import (
	"slices"

	"github.com/rcadm/rcadm/pkg/backend"
)

// versionedCall is an action on objects that has a second action, with "Version" appended, for their versions.
type versionedCall struct{ action, noun string }

func versionedCalls() [2]versionedCall {
	return [2]versionedCall{{"s3:GetObject", "read"}, {"s3:DeleteObject", "delete"}}
}

// denyReachesVersions reports whether a Deny of the action also refuses a call that names a version.
func denyReachesVersions(server *backend.Server, action string) bool {
	return slices.Contains(server.Calls.Lookup(action+"Version", false).Actions(), action)
}

// omitsVersions reports whether the statement lists an action on objects, and not the one for their versions.
func (s *Statement) omitsVersions(action string) bool {
	return s.listsS3Action(action) && !s.listsS3Action(action+"Version")
}

// listsS3Action reports whether the statement names an S3 action, by a pattern or by leaving it out of NotAction.
func (s *Statement) listsS3Action(action string) bool {
	if len(s.NotActions) > 0 {
		return !listsAction(s.NotActions, action, false)
	}
	return listsAction(s.Actions, action, false)
}

// denyMissesVersions reports whether a caller can get around a Deny of the action by naming a version.
// Another statement may close that gap, by denying the versions of the same resources at least as widely.
func (d *Document) denyMissesVersions(server *backend.Server, deny *Statement, action string) bool {
	if !deny.omitsVersions(action) || denyReachesVersions(server, action) {
		return false
	}
	return !slices.ContainsFunc(d.Statements, func(other Statement) bool {
		sameConditions := slices.EqualFunc(other.Conditions, deny.Conditions, func(a, b Condition) bool {
			return compareConditions(a, b) == 0
		})
		return other.Effect == Deny && other.listsS3Action(action+"Version") &&
			(len(other.Conditions) == 0 || sameConditions) && patternsCover(other.Resources, deny.Resources)
	})
}
