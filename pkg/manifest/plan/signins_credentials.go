package plan

import (
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// planForCredentials deals with the sessions and keys of a setting's users, once it is known what becomes of it.
func (p *plan) planForCredentials(id entryID) {
	before, after, server := p.signIns.all[id], p.signIns.desired[id], p.current.server
	effect := valueOrZero(before.provider).EffectOfChange(server, valueOrZero(after.provider))
	if after.plugin != nil {
		effect = valueOrZero(before.plugin).EffectOfChange(*after.plugin)
	}
	if effect != "" {
		p.notes.addf("%s", effect)
	}
	isStopped := !after.exists() || before.active() && !after.active()
	if before.provider != nil && isStopped && server.Federation.KeepsClaimedRights {
		p.disableKeysThatOutlive(*before.provider)
	}
}

func (p *plan) disableKeysThatOutlive(stopped client.Provider) {
	keys := p.current.KeysThatOutlive(p.current.server, stopped, p.signIns.all.providers(), p.current.readAt)
	provider := stopped.Name
	if stopped.LeavesRightsOn(p.current.server) || len(keys.Own)+len(keys.Doubtful) > 0 {
		p.notes.addf("%s", client.DescribeRemainingSessions(provider))
	}
	p.disableKeys(keys.Own)
	if len(keys.Doubtful) > 0 {
		p.exceptions.addf("not disabled: keys that may be those of the provider %s: %s",
			provider, phrase.Some(keys.Doubtful, namesShown))
	}
	if keys.Unseen != "" {
		p.exceptions.addf("not disabled: any unseen keys of the provider %s; %s. Look as root, over https",
			provider, keys.Unseen)
	}
}

// disableKeysOfFormerIssuers is for a role that the manifest moves to another issuer, under any provider's name.
func (r *resolver) disableKeysOfFormerIssuers() {
	for _, id := range signInIDs(r.signIns.stated) {
		before, after := valueOrZero(r.signIns.all[id].provider), valueOrZero(r.signIns.desired[id].provider)
		if !after.MayInheritRole(r.current.server, before) {
			continue
		}
		r.disableKeys(r.current.KeysOfFormerIssuers(after, r.discoverIssuers, r.current.readAt))
		for _, former := range r.signIns.all.providers() {
			if former.Name == after.Name || former.ClientID != after.ClientID {
				continue
			}
			if effect := former.EffectOfChange(r.current.server, after); effect != "" {
				r.notes.addf("%s", effect)
			}
		}
	}
}

func (p *plan) disableKeys(accessKeys []string) {
	for _, accessKey := range accessKeys {
		key := p.desired.ServiceAccounts[accessKey]
		key.Status = iam.Disabled
		p.desired.ServiceAccounts[accessKey] = key
	}
}
