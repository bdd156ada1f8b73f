package authority

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Unrestricted reports whether no policy bears on the caller.
func (c *Caller) Unrestricted() bool { return c.unrestricted() }

// HasCondition reports whether a statement of the caller's about the action tests a key that starts with prefix.
// It lets a fact that is costly to find be left out where it cannot matter.
func (c *Caller) HasCondition(action, prefix string) bool {
	tests := func(condition policy.Condition) bool { return strings.HasPrefix(condition.Key, prefix) }
	asks := func(statement policy.Statement) bool {
		return slices.ContainsFunc(statement.Conditions, tests) &&
			statement.Match(&policy.Request{Dialect: policy.Bundled, Action: action}).Outcome != policy.OtherAction
	}
	return c.Policy != nil && slices.ContainsFunc(c.Policy.Statements, asks) ||
		slices.ContainsFunc(c.policies, func(named iam.Policy) bool { return slices.ContainsFunc(named.Document.Statements, asks) })
}

// AuditFailureOn is AuditFailure for a request whose target is known.
func (a *Authority) AuditFailureOn(origin *Origin, target string, err error) {
	if !origin.audited {
		a.Audit(origin, Event{Target: target}, err)
	}
}
