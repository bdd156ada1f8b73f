package iam

import (
	"cmp"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Request is something that a credential asks to do.
type Request struct {
	Action string
	// Bucket and Object are empty where the action has none.
	Bucket, Object string
	// Now is when the request is made; the zero value means the present.
	Now time.Time
	// Context holds the facts of the request by condition key, such as aws:SourceIp and s3:prefix.
	// Keys about the caller's identity and the time are ignored: Decide supplies those.
	Context map[string][]string
	// Self tells DecideCall that an admin call is aimed at the caller's own account.
	Self bool
	// DenyOnly tells Decide that the identity needs some policy, and that only a Deny refuses.
	// Some servers still need an Allow from a key's or session's own policy.
	DenyOnly bool
	// Partial says that a key missing from Context is not known, rather than absent. Servers leave it false.
	Partial bool
}

// Decide answers whether a credential's policies, with the bucket's, allow one action, as the server reads them.
// A call may check several actions, or another than it is named for: DecideCall knows which.
func Decide(server *backend.Server, directory Directory, credential Credential, request Request) Verdict {
	need := needAllow
	if request.DenyOnly {
		need = denyOnlyOn(server)
	}
	d := newDecision(server, credential, request, need)
	return d.decideWithBucket(directory, credential, nil)
}

// Consulted is a policy that bears on a decision, and the way by which it reaches the credential.
type Consulted struct {
	Source   Source
	Document *policy.Document
}

// Trace is what a decision rested on, for those who must explain it.
type Trace struct {
	// Request is the question as the policies saw it.
	Request  policy.Request
	Policies []Consulted
}

// requirement says which policies must allow an action. A Deny refuses it in any case.
type requirement uint8

const (
	needAllow requirement = iota
	// needOwnAllow asks for an Allow only from the policy of a key or session.
	needOwnAllow
	needNoDeny
)

// denyOnlyOn returns what a deny-only check amounts to on a server.
func denyOnlyOn(server *backend.Server) requirement {
	if server.Calls.OwnPolicyMustAllow {
		return needOwnAllow
	}
	return needNoDeny
}

// decision is one action being decided.
type decision struct {
	request policy.Request
	need    requirement
}

func newDecision(server *backend.Server, credential Credential, request Request, need requirement) decision {
	if request.Now.IsZero() {
		request.Now = time.Now()
	}
	principal := policy.Principal{
		AccessKey: credential.AccessKey, Name: credential.User, Root: credential.Root,
		ServiceAccount: credential.Type == TypeServiceAccount, Session: credential.isSession(),
		Anonymous: credential.Type == TypeAnonymous, LDAP: credential.LDAP,
	}
	if federation := credential.Federation; federation != nil {
		principal.Claims = federation.Claims
		principal.ClaimsUnknown = request.Partial && (federation.Claims == nil || credential.User == "")
	}
	return decision{need: need, request: policy.Request{
		Server: server, Action: request.Action, Bucket: request.Bucket, Object: request.Object,
		Principal: principal, Now: request.Now, Context: request.Context, Partial: request.Partial,
	}}
}

func (d *decision) decide(directory Directory, credential Credential, consulted *[]Consulted) Verdict {
	switch {
	case credential.Disabled:
		return Verdict{Reason: ReasonKeyDisabled}
	case credential.Expiration != nil && !d.request.Now.Before(*credential.Expiration):
		return Verdict{Reason: ReasonExpired}
	}
	// To its parent's policies a service account is the parent, which shows in ${aws:AccountId}.
	if credential.Type == TypeServiceAccount {
		d.request.Principal.AccessKey = credential.User
	}
	verdict := d.decideIdentity(directory, credential, consulted)
	if credential.Policy == nil || !verdict.Possible() {
		return verdict
	}
	d.request.Principal.AccessKey = credential.AccessKey
	var own tally
	own.add(&d.request, Source{Own: true}, credential.Policy, consulted)
	narrowed := own.verdict(d.need == needNoDeny)
	switch {
	case narrowed.Reason == ReasonNoAllow:
		return Verdict{Reason: ReasonOutsideOwnPolicy, Source: Source{Own: true}}
	case !narrowed.Allowed, verdict.Reason == ReasonRoot:
		return narrowed
	default:
		return verdict
	}
}

// decideIdentity answers for the user or role behind a credential.
func (d *decision) decideIdentity(directory Directory, credential Credential, consulted *[]Consulted) Verdict {
	server := d.request.Server
	granted := tally{needsEveryPolicy: server.Evaluation.FailsClosed}
	switch {
	case credential.Federation != nil:
		granted.needsEveryPolicy = granted.needsEveryPolicy || server.Federation.NeedsEveryClaimedPolicy
		granted.addNamed(&d.request, directory, "", credential.Federation.Policies, consulted)
		return granted.verdict(d.need != needAllow)
	case credential.Root:
		return Verdict{Allowed: true, Reason: ReasonRoot}
	}
	user, ok := directory.User(credential.User)
	switch {
	case !ok:
		return Verdict{Reason: ReasonNoSuchUser}
	case user.Status != Enabled:
		return Verdict{Reason: ReasonUserDisabled}
	case user.Superseded:
		return Verdict{Reason: ReasonSuperseded}
	}
	user.Groups = credential.GroupsOf(user, directory)
	d.request.Principal.Groups = user.Groups
	granted.addNamed(&d.request, directory, "", user.Policies, consulted)
	for _, name := range user.Groups {
		group, ok := directory.Group(name)
		switch {
		case !ok:
			return Verdict{Reason: ReasonNoSuchGroup, Source: Source{Group: name}}
		case group.Status != Enabled:
			return Verdict{Reason: ReasonGroupDisabled, Source: Source{Group: name}}
		}
		granted.addNamed(&d.request, directory, name, group.Policies, consulted)
	}
	return granted.verdict(d.need != needAllow)
}

// tally unites several policies. It keeps the first statement of each kind, to cite in the verdict.
type tally struct {
	policies                       int
	allow, deny, mayAllow, mayDeny Verdict
	// broken is the first policy that is missing or unreadable, either of which refuses.
	broken Verdict
	// needsEveryPolicy means that a missing policy is not skipped.
	needsEveryPolicy bool
}

func (t *tally) addNamed(
	request *policy.Request, directory Directory, group string, names []string, consulted *[]Consulted,
) {
	for _, name := range names {
		source := Source{Policy: name, Group: group}
		if document, ok := directory.Policy(name); ok {
			t.add(request, source, document, consulted)
		} else if t.needsEveryPolicy {
			// Skipping a name that does not resolve would skip any Deny that it stood for.
			t.broken = cmp.Or(t.broken, Verdict{Reason: ReasonNoSuchPolicy, Source: source})
		}
	}
}

func (t *tally) add(request *policy.Request, source Source, document *policy.Document, consulted *[]Consulted) {
	t.policies++
	if consulted != nil {
		*consulted = append(*consulted, Consulted{source, document})
	}
	ruling := document.Evaluate(request)
	if ruling.Unreadable {
		t.broken = cmp.Or(t.broken, Verdict{Reason: ReasonUnreadablePolicy, Source: source})
	}
	keepFirst := func(kept *Verdict, reason Reason, statement int) {
		if statement > 0 && kept.Statement == 0 {
			*kept = Verdict{Allowed: reason == ReasonAllow, Reason: reason, Source: source, Statement: statement}
		}
	}
	keepFirst(&t.allow, ReasonAllow, ruling.Allow)
	keepFirst(&t.deny, ReasonExplicitDeny, ruling.Deny)
	keepFirst(&t.mayAllow, ReasonUndecided, ruling.MayAllow)
	keepFirst(&t.mayDeny, ReasonUndecided, ruling.MayDeny)
}

func (t *tally) verdict(denyOnly bool) Verdict {
	switch {
	case t.deny.Statement > 0:
		return t.deny
	case t.broken.Reason != "":
		return t.broken
	case t.policies == 0:
		return Verdict{Reason: ReasonNoPolicy}
	case !denyOnly && t.allow.Statement == 0 && t.mayAllow.Statement == 0:
		return Verdict{Reason: ReasonNoAllow}
	case t.mayDeny.Statement > 0:
		return t.mayDeny
	case t.allow.Statement > 0:
		return t.allow
	case denyOnly:
		return Verdict{Allowed: true, Reason: ReasonNotDenied}
	default:
		return t.mayAllow
	}
}
