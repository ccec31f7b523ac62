package host

import "testing"

func TestTheHostCarriesOnAfterAPluginMisbehaves(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cluster := s.open("acme:1", "")
	setMood := func(mood string) { s.locked(func() { s.mood = mood }) }

	// Each call would be refused if the one before had kept the lock.
	for mood, cause := range map[string]string{
		"panic in observe": "out of cheese",
		"write in observe": "DELETE",
		"stray in observe": "elsewhere",
		"dangle in model":  "nowhere",
	} {
		setMood(mood)
		_ = s.refuses(cluster, "plugin acme", cause)
	}

	setMood("panic in write")
	_, err := cluster.Apply(t.Context(), applyInfra)
	s.says(err, "plugin acme", "out of cheese")
	setMood("")
	s.apply(cluster)
	s.settled(cluster)

	setMood("panic in delete")
	_, err = cluster.Destroy(t.Context(), DestroyOptions{})
	s.says(err, "plugin acme", "out of cheese")
	setMood("")
	s.settled(cluster)
	_, err = cluster.Destroy(t.Context(), DestroyOptions{})
	s.check(err)
	s.locked(func() {
		if len(s.things["vault"])+len(s.things["server"]) > 0 {
			t.Errorf("destroy left %v", s.things)
		}
	})
}
