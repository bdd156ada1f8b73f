package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// plan is a set of changes to one server.
type plan struct {
	options Options
	// isOnboarding means that nobody wrote the manifest, so no note may advise an edit of it.
	isOnboarding bool
	// current is the server as it was read, and desired is the state that it should reach.
	current *snapshot
	desired *iam.State
	// signIns is nil if the plan leaves the OpenID providers and the plugin alone.
	signIns *signInPlan
	// discoverIssuers contacts a manifest's providers, once, so it waits for a change to check. Otherwise it is nil.
	discoverIssuers func() client.Issuers
	changes         []Change
	notes           noteList
	// exceptions become Report.Exceptions.
	exceptions noteList
	// directoryScope says how far pruning reaches into what a directory's users and groups hold.
	directoryScope directoryScope
	// departed lists the users and groups that would need the hold, and that the directory no longer has.
	departed []string
	// earlierSpellings are those of the DNs that the run names or may prune.
	earlierSpellings []earlierSpelling
	// inDirectory lists those that a copy has already found there.
	inDirectory []string
	// access becomes Report.Access.
	access []AccessChange

	// deliveries are the credentials to write to files or to return.
	deliveries []*delivery
	// leftStaged lists the targets beside which an earlier run left a secret that this one deals with.
	leftStaged []target
	// editedInSteps lists the policies whose Denies change apart from their Allows, for the sake of a role.
	editedInSteps []string
	// retirements holds, by access key, how long each replaced key lives on once its successor is saved.
	retirements map[string]time.Duration
}

func newPlan(current *snapshot, options Options) *plan {
	return &plan{
		options:     options,
		current:     current,
		desired:     withoutSuspensions(current.State),
		retirements: map[string]time.Duration{},
	}
}

// namesShown is how many names a note or an error lists.
const namesShown = 5

type noteList []string

func (n *noteList) addf(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

func (p *plan) report() Report {
	report := newReport(p.changes, p.notes, p.exceptions)
	report.Access = p.access
	return report
}

// listChanges lists the changes that lead to the desired state.
func (p *plan) listChanges() {
	linkMembers(p.desired)
	p.changes = append(diffStates(p.current.State, p.desired, p.current.server), p.signInChanges()...)
}

// prune deletes from the desired state the entries that are not wanted.
// Holders go before what they hold, since whatever is still in use stays.
func (p *plan) prune(wanted entrySet) {
	wanted = p.pruneDirectory(wanted)
	p.pruneUsers(wanted)
	p.pruneKeys(wanted)
	p.pruneGroups(wanted)
	p.prunePolicies(wanted)
}

func (p *plan) schedule(enableToEdit bool) *schedule {
	steps := newSchedule(p.current.State, p.desired, constraints{
		server:       p.current.server,
		now:          p.current.readAt,
		callerKey:    p.current.caller.AccessKey,
		enableToEdit: enableToEdit,
		departed:     p.departed,
		rolesChange:  len(p.signInChanges()) > 0,
	})
	p.orderEditsInSteps(steps)
	p.orderSignIns(steps)
	for _, accessKey := range sortedNames(p.retirements) {
		steps.add(phaseRetireOldKeys, step{operation: opRetireKey, name: accessKey})
	}
	return steps
}

// checkInterruptions refuses a plan that would lock the caller out before it was done,
// and notes which other users lose access for part of the run.
func (p *plan) checkInterruptions(ctx context.Context) error {
	if err := p.checkEarlierSpellings(); err != nil {
		return err
	}
	if err := p.lookUpHolders(ctx); err != nil {
		return err
	}
	caller := p.current.caller
	if p.disablesCaller() {
		return iam.Errorf(iam.Conflict, "this would disable %s, which is making the changes", caller.AccessKey).
			WithHint("Run it as root or as another administrator.")
	}
	if len(p.changes) > 1 && p.demotesCaller() {
		return iam.Errorf(iam.Conflict, "this would take all admin rights from %s before the run is done", caller.User).
			WithHint("Run it as root or as another administrator, or make that change alone.")
	}
	suspended := p.schedule(false).suspended
	if slices.Contains(suspended, caller.User) {
		return iam.Errorf(iam.Conflict,
			"the rights of %s cannot be changed safely while it makes the changes", caller.User).
			WithHint("Run it as root or as another administrator, or change one of its policies at a time.")
	}
	if len(suspended) > 0 {
		p.notes.addf("access pauses during the run for %s, since any order of steps might otherwise grant too much",
			phrase.Some(suspended, namesShown))
	}
	return nil
}

func (p *plan) disablesCaller() bool {
	user := p.desired.Users[p.current.caller.User]
	key := p.desired.ServiceAccounts[p.current.caller.AccessKey]
	isDisabled := func(group string) bool { return p.desired.Groups[group].Status == iam.Disabled }
	return user.Status == iam.Disabled || key.Status == iam.Disabled || slices.ContainsFunc(user.Groups, isDisabled)
}

func (p *plan) demotesCaller() bool {
	user, isUser := p.current.Users[p.current.caller.User]
	administersIn := func(state *iam.State) bool {
		view := &access.Snapshot{Server: p.current.server, State: state}
		return p.administers(view.SetOf(access.Subject{Credential: user.Credential()}))
	}
	return isUser && !administersIn(p.desired) && administersIn(p.current.State)
}

// administers reports whether a set may hold an admin call.
func (p *plan) administers(set access.Set) bool {
	summary := access.NewEngine(p.current.readAt).Summarize(set)
	isAdmin := func(right access.Right) bool { return right.Verb == access.Administer }
	return summary.Doubt != "" || slices.ContainsFunc(summary.Rights, isAdmin)
}
