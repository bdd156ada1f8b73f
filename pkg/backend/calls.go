package backend

import "slices"

// ForcedDelete names the call that removes an object or a whole prefix with every version, as "mc rm --purge" does.
const ForcedDelete = "s3:ForceDeleteObject"

// CreateKey names the call that makes a key.
const CreateKey = "admin:CreateServiceAccount"

// inspectData names a call that MinIO serves to whoever has admin:*, although no policy may name it there.
const inspectData = "admin:InspectData"

// Call is what a server checks before it serves one kind of request. Every check that is named must pass.
type Call struct {
	// Name is the action that AWS checks for the request: s3:DeleteObjectVersion for a delete that names a version.
	Name string
	// Self marks the variant of an admin call that is aimed at the caller's own account.
	Self bool

	// Needs and AlsoNeeds must be allowed.
	Needs, AlsoNeeds string
	// Fallback serves in place of Needs, even where Needs is denied.
	Fallback string
	// NeedsWithTags must be allowed too if the request sets tags.
	NeedsWithTags string
	// DenyOnly needs no Allow from the identity's policies, only that none denies it.
	// CallTraits.OwnPolicyMustAllow says whether the same goes for the policy of a key or session.
	DenyOnly string
	// RefusedByDenyOf needs no Allow from any policy, but a Deny of it refuses the call.
	RefusedByDenyOf string

	// ChecksLocks means that a request with a retention or a legal hold also needs the action that sets one.
	ChecksLocks bool
	// SkipsLegalHold exempts a legal hold from ChecksLocks.
	SkipsLegalHold bool
	// HiddenKeys are condition keys that describe the request's body, which the server does not show to the policies.
	HiddenKeys Words

	// OnlyUsers means that keys and sessions are refused whatever their policies say.
	OnlyUsers bool
	// RefusesKeys means that no service account can make the call.
	RefusesKeys bool
	// OnlySigned means that an unsigned request is refused whatever the bucket's policy says.
	OnlySigned bool
	// KeysNeedAllow means that a service account needs an Allow for DenyOnly too.
	KeysNeedAllow bool
	// SessionsNeedNoRights means that a session passes DenyOnly even if its user is disabled or has no policy in force.
	SessionsNeedNoRights bool
	// SessionsNeedAllow means the same of a session.
	SessionsNeedAllow bool
}

// Actions returns every action that the call may ask the policies about.
func (c Call) Actions() []string {
	all := []string{c.Needs, c.AlsoNeeds, c.Fallback, c.NeedsWithTags, c.DenyOnly, c.RefusedByDenyOf}
	return slices.DeleteFunc(all, func(action string) bool { return action == "" })
}

// CallTraits says which actions a server checks for each call.
type CallTraits struct {
	// Irregular lists the calls that need anything other than an Allow of the action that they are named for.
	Irregular []Call
	// Unsigned lists the calls that are checked differently when the request is not signed.
	Unsigned []Call
	// OwnPolicyMustAllow means that a key or session with a policy of its own needs an Allow from that policy
	// even where its user needs none.
	OwnPolicyMustAllow bool
	// OnlyPutObjectSeesTags means that no other action is shown the tags that a request sets.
	OnlyPutObjectSeesTags bool
	// DeleteMayPurge means that s3:DeleteObject is all that a forced delete needs, which destroys every version.
	DeleteMayPurge bool
	// CopiesCheckTags means that a copy which takes tags along also needs the rights to read and to write them.
	CopiesCheckTags bool
	// KeysMakeOnlyNarrowerKeys means that a key or session cannot make a key that is wider or lives longer.
	KeysMakeOnlyNarrowerKeys bool
}

// Lookup returns the checks of a call. With self set, the call is aimed at the caller's own account.
func (t *CallTraits) Lookup(name string, self bool) Call {
	for i := range t.Irregular {
		if call := &t.Irregular[i]; call.Name == name && call.Self == self {
			return *call
		}
	}
	if self {
		return t.Lookup(name, false)
	}
	return Call{Name: name, Needs: name}
}

// LookupUnsigned returns the checks of a call that is made without credentials.
func (t *CallTraits) LookupUnsigned(name string) Call {
	for _, call := range t.Unsigned {
		if call.Name == name {
			return call
		}
	}
	return t.Lookup(name, false)
}

// set adds rows to the table, each in place of any earlier row for the same call.
func (t *CallTraits) set(calls ...Call) {
	kept := slices.DeleteFunc(slices.Clone(t.Irregular), func(old Call) bool {
		return slices.ContainsFunc(
			calls,
			func(call Call) bool { return call.Name == old.Name && call.Self == old.Self },
		)
	})
	t.Irregular = append(kept, calls...)
}

// regular returns the row of a call that checks only its own action.
func regular(name string) Call { return Call{Name: name, Needs: name} }

func selfService(name string) Call { return Call{Name: name, Self: true, DenyOnly: name} }

// commonCalls holds on every server.
func commonCalls() CallTraits {
	return CallTraits{Irregular: []Call{
		{Name: "s3:PutObject", Needs: "s3:PutObject", ChecksLocks: true},
		{Name: "s3:HeadBucket", Needs: "s3:ListBucket"},
		{Name: "admin:DisableUser", Needs: "admin:EnableUser"},
		{Name: "admin:DisableGroup", Needs: "admin:EnableGroup"},
		{Name: "admin:RemoveUserFromGroup", Needs: "admin:AddUserToGroup"},
		selfService("admin:GetUser"),
		selfService("admin:CreateUser"),
	}}
}

// storeCalls holds on MinIO and on the first RustFS, which followed it.
func storeCalls() CallTraits {
	calls := commonCalls()
	calls.set(
		Call{Name: "s3:ListBucketVersions", Needs: "s3:ListBucketVersions", Fallback: "s3:ListBucket"},
		Call{Name: "s3:GetObjectVersion", Needs: "s3:GetObject"},
		Call{Name: "s3:GetObjectVersionTagging", Needs: "s3:GetObjectTagging"},
		Call{Name: "s3:PutObjectVersionTagging", Needs: "s3:PutObjectTagging"},
		Call{Name: "s3:DeleteObjectVersionTagging", Needs: "s3:DeleteObjectTagging"},
		Call{Name: "s3:GetObjectAttributes", Needs: "s3:GetObjectAttributes", AlsoNeeds: "s3:GetObject"},
		Call{
			Name:      "s3:GetObjectVersionAttributes",
			Needs:     "s3:GetObjectVersionAttributes",
			AlsoNeeds: "s3:GetObjectVersion",
		},
		Call{Name: "s3:PutObjectLegalHold", Needs: "s3:PutObjectLegalHold", HiddenKeys: "s3:object-lock-legal-hold"},
		Call{Name: "s3:ForceDeleteBucket", Needs: "s3:ForceDeleteBucket", AlsoNeeds: "s3:DeleteBucket"},
	)
	return calls
}

func minioCalls() CallTraits {
	calls := storeCalls()
	calls.DeleteMayPurge = true
	calls.Unsigned = []Call{
		{Name: "s3:DeleteObjectVersion", Needs: "s3:DeleteObject"},
		{Name: "s3:PutObjectRetention", OnlySigned: true},
	}
	calls.set(
		Call{Name: "s3:DeleteObjectVersion", Needs: "s3:DeleteObject", DenyOnly: "s3:DeleteObjectVersion"},
		Call{Name: ForcedDelete, Needs: "s3:DeleteObject"},
		Call{Name: "s3:PutObject", Needs: "s3:PutObject", ChecksLocks: true, SkipsLegalHold: true},
		Call{Name: "sts:AssumeRole", OnlyUsers: true},
		Call{Name: "sts:AssumeRoleWithWebIdentity", DenyOnly: "sts:AssumeRoleWithWebIdentity", RefusesKeys: true},
		regular(inspectData),
		selfService(CreateKey),
		Call{
			Name:              "admin:GetUser",
			Self:              true,
			DenyOnly:          "admin:GetUser",
			KeysNeedAllow:     true,
			SessionsNeedAllow: true,
		},
		Call{Name: "admin:CreateUser", Self: true, DenyOnly: "admin:CreateUser", OnlyUsers: true},
	)
	return calls
}

func rustfsCalls() CallTraits {
	const retentionKeys = "s3:object-lock-mode s3:object-lock-retain-until-date"
	calls := storeCalls()
	calls.OnlyPutObjectSeesTags = true
	const versions = "s3:ListBucketVersions"
	calls.Unsigned = []Call{{Name: versions, Needs: versions, Fallback: "s3:ListBucket", RefusedByDenyOf: versions}}
	calls.set(
		Call{Name: "s3:PutObjectRetention", Needs: "s3:PutObjectRetention", HiddenKeys: retentionKeys},
		Call{Name: "s3:DeleteObjectVersion", Needs: "s3:DeleteObject", AlsoNeeds: "s3:DeleteObjectVersion"},
		Call{Name: "sts:AssumeRole", Needs: "sts:AssumeRole", OnlyUsers: true},
		Call{
			Name: "admin:GetUser", Self: true, DenyOnly: "admin:GetUser", KeysNeedAllow: true,
			SessionsNeedNoRights: true,
		},
		Call{Name: "admin:CreateUser", Self: true, DenyOnly: "admin:CreateUser", KeysNeedAllow: true},
	)
	return calls
}

func bundledCalls() CallTraits {
	// Every object has a version, if only "null", so naming it must not get around a Deny of the plain action.
	versioned := func(name, plain string) Call { return Call{Name: name, Needs: name, RefusedByDenyOf: plain} }
	calls := commonCalls()
	calls.OwnPolicyMustAllow, calls.KeysMakeOnlyNarrowerKeys, calls.CopiesCheckTags = true, true, true
	calls.set(
		versioned("s3:GetObjectVersion", "s3:GetObject"),
		versioned("s3:DeleteObjectVersion", "s3:DeleteObject"),
		versioned("s3:GetObjectVersionTagging", "s3:GetObjectTagging"),
		versioned("s3:PutObjectVersionTagging", "s3:PutObjectTagging"),
		versioned("s3:DeleteObjectVersionTagging", "s3:DeleteObjectTagging"),
		Call{Name: "s3:PutObject", Needs: "s3:PutObject", NeedsWithTags: "s3:PutObjectTagging", ChecksLocks: true},
		Call{Name: "admin:CreateUser", Self: true, DenyOnly: "admin:CreateUser", OnlyUsers: true},
		Call{Name: "sts:AssumeRole", DenyOnly: "sts:AssumeRole", OnlyUsers: true},
	)
	return calls
}
