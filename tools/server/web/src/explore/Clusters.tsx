import { Select } from "../frame/fields";
import { plural } from "../frame/format";
import { setParams } from "../frame/route";
import { Notices, Result } from "../frame/states";
import { useTheme } from "../frame/theme";
import { Card } from "../frame/View";
import { Calendar } from "./Calendar";
import { keyOf, type Event, type Exploration } from "./events";
import { clusterColour, clustersOf, type Clustering } from "./useClusters";

const COUNTS = ["auto", "2", "3", "4", "5", "6", "7", "8"];
const WEIGHTS = [
  ["", "None"],
  ["scale", "Equal spread"],
  ["tf-idf", "Rarity (TF-IDF)"],
] as const;

export function Clusters(props: {
  exploration: Exploration;
  clustering: Clustering;
  opened?: Event;
  onOpen: (event: Event) => void;
}) {
  const {
    exploration: { stream, events },
    clustering: { k, weights, assigned, described },
    opened,
    onOpen,
  } = props;
  const theme = useTheme();
  const actions = (
    <>
      <Select
        label="How many"
        value={k}
        options={[...new Set([...COUNTS, k])]}
        onChange={(cluster) => setParams({ cluster })}
      />
      <Select
        label="Weights"
        value={weights}
        options={WEIGHTS}
        onChange={(weights) => setParams({ weights })}
      />
    </>
  );
  return (
    <Card title="Clusters" actions={actions} class="inline-fields">
      <Result query={assigned}>
        {(clusters) => (
          <>
            <Calendar stream={stream} events={events} clusters={clusters} opened={opened} onOpen={onOpen} />
            <p class="cluster-caption">What sets each apart: its mean, against that of the other events</p>
            <ul class="cluster-list" aria-label="What sets each cluster apart">
              {described.data &&
                clustersOf(described.data).map(
                  ({ cluster, size, typical_entity, typical_start, features }) => {
                    const typical = events.find(({ key }) => key === keyOf(typical_entity, typical_start));
                    return (
                      <li key={cluster}>
                        <span class="swatch" style={{ background: clusterColour(theme, cluster) }} />
                        <strong>{cluster}</strong>
                        <span>{plural(size, "event")}</span>
                        <span>{features}</span>
                        <button
                          type="button"
                          class="quiet"
                          disabled={!typical}
                          aria-label={`Open a typical event of cluster ${cluster}`}
                          onClick={() => typical && onOpen(typical)}
                        >
                          Typical
                        </button>
                      </li>
                    );
                  },
                )}
            </ul>
            <Notices notices={described.data?.notices ?? []} />
          </>
        )}
      </Result>
    </Card>
  );
}
