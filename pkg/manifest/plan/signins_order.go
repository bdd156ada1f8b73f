package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// settingsWait reports whether a setting that this run writes stays without effect until somebody restarts the server.
func (p *plan) settingsWait() bool {
	return p.current.server.Settings.NeedsRestart && !p.options.Restart
}

// orderRoleChanges decides whether each setting changes before or after the policies of its role, and says what
// will not be in force. Sessions cannot be paused as users can, so it refuses a plan for which neither order is safe.
func (p *plan) orderRoleChanges() error {
	if p.signIns == nil {
		return nil
	}
	changes := p.signInChanges()
	if len(changes) > 0 && p.options.Restart {
		if err := client.CheckRestart(p.current.server); err != nil {
			return err
		}
	}
	var titles []string
	for _, change := range changes {
		title := fmt.Sprintf("%s %s", change.Kind, change.Name)
		if !sameSignIn(change.id, p.signIns.all, p.signIns.desired) || p.signIns.needsSecret(change.id) {
			titles = append(titles, title)
		}
		before, after := p.signIns.all[change.id], p.signIns.desired[change.id]
		mayGoLast, mayGoFirst := p.safeOrders(before, after)
		switch {
		case !mayGoLast && !mayGoFirst:
			return iam.Errorf(iam.Conflict,
				"%s cannot be changed safely together with the policies of its role", title).
				WithHint("Give the role policies under new names, and leave the old ones as they are.")
		case !mayGoLast && p.settingsWait():
			return iam.Errorf(iam.Conflict,
				"the policies of %s cannot be edited safely until its new setting is in force, which takes a restart",
				title).
				WithHint("Apply the setting alone, restart the server, and then apply the edits.").
				WithRemedy(iam.RemedyRestartFirst, "")
		}
		p.signIns.early[change.id] = !mayGoLast || !after.active()
	}
	server, others := p.current.server.Title(), p.signIns.othersWaiting()
	switch {
	case len(titles) > 0 && p.settingsWait():
		p.exceptions.addf("not in force until %s is restarted: %s", server, phrase.Some(titles, namesShown))
		if len(others) > 0 {
			p.exceptions.addf("not counted: what that restart also puts in force: %s", phrase.Some(others, namesShown))
		}
	case len(titles) > 0 && len(others) > 0:
		return iam.Errorf(iam.Conflict, "the restart would also put in force a change that this plan does not show, to %s",
			phrase.Some(others, namesShown)).
			WithHint("State that setting too, as it should be. An export shows it as it is stored.")
	case len(titles) == 0 && p.signIns.staysPending():
		p.exceptions.addf("not in force until %s is restarted: the sign-in settings that it has stored", server)
	}
	return p.checkNoDenyGoesWhilePending()
}

// othersWaiting names the entries that the run leaves alone, and that a restart could make admit or allow more.
func (s *signInPlan) othersWaiting() []string {
	others := maps.Clone(s.stored)
	maps.DeleteFunc(others, func(id entryID, _ signIn) bool { return s.manages(id) })
	plugin := entryID{KindPlugin, pluginName}
	stored := &client.StoredSignIns{Providers: others.providers(), Plugin: others[plugin].plugin}
	return stored.Waiting(s.all.providers(), s.all[plugin].plugin)
}

// staysPending reports whether settings wait for a restart that the run does not write over.
func (s *signInPlan) staysPending() bool {
	isLeft := func(change Change) bool { return !s.manages(change.id) }
	return s.hidesInForce || slices.ContainsFunc(diffSignIns(s.all, s.stored), isLeft)
}

// safeOrders says whether a setting may change after its policies have been edited, and whether before.
func (p *plan) safeOrders(before, after signIn) (mayGoLast, mayGoFirst bool) {
	rightsOf := func(entry signIn, states ...*iam.State) rights {
		held := rights{blocked: !entry.active(), documents: map[attachment]*policy.Document{}}
		for _, state := range states {
			for _, name := range entry.policies() {
				if state.Policies[name] != nil {
					held.documents[attachment{policy: name}] = state.Policies[name]
				}
			}
		}
		return held
	}
	old, edited := p.current.State, p.desired
	first, last := rightsOf(before, old), rightsOf(after, edited)
	// New policies exist before any role changes, and those that are to be removed outlast it.
	oldRoleAfterEdits, newRoleBeforeEdits := rightsOf(before, old, edited), rightsOf(after, edited, old)
	within := func(inner, outer rights) bool { return inner.within(outer, p.current.server) }
	samePeople := before.admits() == after.admits()
	if samePeople && before.active() == after.active() && slices.Equal(before.policies(), after.policies()) {
		return true, true
	}
	return within(oldRoleAfterEdits, first) || samePeople && within(oldRoleAfterEdits, last),
		within(newRoleBeforeEdits, last) || samePeople && within(newRoleBeforeEdits, first)
}

// checkNoDenyGoesWhilePending is for a server that has yet to restart. A role that is in force may lack the policy
// to which a Deny has moved.
func (p *plan) checkNoDenyGoesWhilePending() error {
	if !p.signIns.pending {
		return nil
	}
	for _, id := range signInIDs(p.signIns.desired) {
		for _, name := range p.signIns.desired[id].policies() {
			before, after := p.current.Policies[name], p.desired.Policies[name]
			if before == nil || after == nil || len(deniesOf(before).Statements) == 0 {
				continue
			}
			if len(iam.Without(statementTexts(deniesOf(before)), statementTexts(after))) > 0 {
				return iam.Errorf(iam.Conflict, "the policy %s would lose a Deny while the server runs with "+
					"other sign-in settings than it has stored", name).
					WithHint("Restart the server first.")
			}
		}
	}
	return nil
}

func (p *plan) orderSignIns(steps *schedule) {
	for _, change := range p.signInChanges() {
		set, remove := opSetProvider, opRemoveProvider
		if change.Kind == KindPlugin {
			set, remove = opSetPlugin, opRemovePlugin
		}
		switch {
		case change.Action == Delete:
			steps.add(phaseRemoveSignIns, step{operation: remove, name: change.Name})
		case p.signIns.early[change.id]:
			steps.add(phaseSetSignInsBeforeEdits, step{operation: set, name: change.Name})
		default:
			steps.add(phaseSetSignIns, step{operation: set, name: change.Name})
		}
	}
}

func (r *run) sendSignIn(ctx context.Context, do step) (err error) {
	admin := r.current.admin
	options := client.SettingOptions{Restart: r.options.Restart}
	stated := r.signIns.stated[do.entry()]
	switch do.operation {
	case opSetProvider:
		_, _, err = admin.SetProvider(ctx, stated.provider.OpenIDProvider, options)
	case opRemoveProvider:
		_, err = admin.RemoveProvider(ctx, do.name, options)
	case opSetPlugin:
		_, _, err = admin.SetPlugin(ctx, stated.plugin.Config, options)
	default:
		_, err = admin.RemovePlugin(ctx, options)
	}
	return err
}
