package plan

import (
	"slices"

	"github.com/rcadm/rcadm/pkg/access/translate"
)

// Report lists changes: those that are planned, those that were made, or the differences between two servers.
type Report struct {
	// Changed says whether anything differs. After a run it says whether anything may have been written.
	Changed bool     `json:"changed"`
	Summary Summary  `json:"summary"`
	Changes []Change `json:"changes"`
	// Notes are what a person should know, though it stops nothing.
	Notes []string `json:"notes"`
	// Exceptions say, each in a phrase, what the changes leave unequal or what could not be compared.
	// Without changes, the two sides are known to match only if there are none.
	Exceptions []string `json:"exceptions"`
	// Unmanaged lists what the server will hold that the manifest does not name. Only Preview sets it.
	Unmanaged []Entry `json:"unmanaged,omitzero"`
	// SignInsUnread says that the manifest's providers and plugin may differ from the server's, which the caller may
	// not read. Only Preview sets it.
	SignInsUnread bool `json:"signInsUnread,omitzero"`
	// Access says who gains and loses what, public access and admin rights first. Apply does not set it.
	Access []AccessChange `json:"access,omitzero"`
}

// Summary counts changes by action.
type Summary struct {
	Create int `json:"create"`
	Update int `json:"update"`
	Rotate int `json:"rotate"`
	Delete int `json:"delete"`
}

func newReport(changes []Change, notes, exceptions []string) Report {
	counts := map[Action]int{}
	for _, change := range changes {
		counts[change.Action]++
	}
	return Report{
		Changed: len(changes) > 0,
		Summary: Summary{
			Create: counts[Create], Update: counts[Update], Rotate: counts[Rotate], Delete: counts[Delete],
		},
		Changes:    append([]Change{}, changes...),
		Notes:      append([]string{}, notes...),
		Exceptions: append([]string{}, exceptions...),
	}
}

// Kind is the sort of entry that a Change is about.
type Kind string

// The kinds, in the order in which a plan lists them.
const (
	KindBucket   Kind = "bucket"
	KindPolicy   Kind = "policy"
	KindGroup    Kind = "group"
	KindUser     Kind = "user"
	KindKey      Kind = "service-account"
	KindProvider Kind = "oidc"
	KindPlugin   Kind = "plugin"
	KindFile     Kind = "file"
)

// Action is what happens to an entry.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	// Rotate creates the successor of a key.
	Rotate Action = "rotate"
)

// Change is all that differs about one entry. It never holds a secret.
type Change struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	// Name is USER/NAME for a key, or USER/ACCESSKEY if it has no name.
	Name string `json:"name"`
	// AccessKey is set for a key, unless it is yet to be generated.
	AccessKey string  `json:"accessKey,omitempty"`
	Fields    []Field `json:"fields"`
	// Rewrites say how a copy translated the entry's policy.
	Rewrites []translate.Rewrite `json:"rewrites,omitzero"`

	id entryID
}

func (c Change) touches(field string) bool {
	return slices.ContainsFunc(c.Fields, func(changed Field) bool { return changed.Name == field })
}

// Field is what one property loses and gains. A secret that differs lists neither.
type Field struct {
	Name    string   `json:"name"`
	Removed []string `json:"removed"`
	Added   []string `json:"added"`
}

// The fields that hold a set of values.
const (
	FieldPolicies       = "policies"
	FieldGroups         = "groups"
	FieldStatements     = "statements"
	FieldGrants         = "grants"
	FieldAnonymous      = "anonymous"
	FieldRolePolicies   = "rolePolicies"
	FieldClaims         = "claims"
	FieldOtherAudiences = "otherAudiences"
	FieldKeyPolicy      = "policy"
)

// The fields that hold one value.
const (
	FieldSecret      = "secret"
	FieldStatus      = "status"
	FieldName        = "name"
	FieldDescription = "description"
	FieldExpiration  = "expiration"
	FieldParentUser  = "parentUser"
	FieldVersioned   = "versioned"
	FieldObjectLock  = "objectLock"
	FieldRetention   = "defaultRetention"
	FieldCredentials = "credentials"
	FieldEndpoint    = "endpoint"
	FieldRegion      = "region"
)
