// A series, as the pipeline item lists it.

import type { SeriesShape } from '../../define/pipeline/metric.ts';
import type { Interval } from './intervals.ts';
import type { Times } from './times.ts';

export interface Series extends SeriesShape {
  listedAt: number;
  /** False once the deployed definition no longer has it. Its rows stay. */
  current: boolean;
  /** `onFinal` has had every row whose key is at or before this. */
  sent: string | null;
  /** Windows that start before `expired` are gone for readers; before `purged`, deleted. */
  expired: number | null;
  purged: number | null;
  /** Set once it has had an alert, and so may have marks. */
  alerted?: true;
  /** The source or the join that it reads, if that is known, and the sources behind that. */
  from?: string;
  sources: string[];
  /** The deployment that listed it. */
  listedBy: number;
  /** What came before its `since`, or with none before it was listed, is not missing from it. */
  excused?: true;
  /** The starts of the windows that the current deployment feeds. */
  feeds?: Interval;
  /** The series that it corrects, each with the windows that stay there. They end where its own begin. */
  links?: [id: string, from: number, to: number][];
  lacks: Lack[];
  /** The starts of the windows that it gives to `onFinal`, and of those whose events it holds and another series gives. */
  owed: Interval[];
  ceded: Interval[];
  /** Alerts get its windows that start at or after this. */
  alertsFrom?: number;
  /** One of its windows had too many rows to add to their day. Totals use none of its days' rows. */
  wide?: true;
  /** An earlier release has backfilled it, and kept no notes of what it copied. */
  unnoted?: true;
  /** An earlier release has counted under its name, and so has settled the windows of the bare dates that it archived. */
  datesInUtc?: true;
  /** A backfill has met bare dates. */
  dated?: true;
  /** The start of the earliest window that a backfill has been let into. */
  filledFrom?: number;
  /** Once it is no longer fed new windows: all of its rows start before this. */
  rowsBefore?: number;
  /** The series that it corrects, whose marks and IDs its alerts go on with. */
  alertsAs?: string;
}

/** The runs of some deployments, as far as they touch some of a series' windows. */
export interface Lack extends Times {
  /** Both included. */
  deployments: [first: number, last: number];
  /** The starts of the windows that it is about. Without windows, the events' times. */
  range: Interval;
  archived: boolean;
  /** A series of the same name and other windows took those events. */
  foreign: boolean;
  /** No series of the name took them. */
  orphan?: true;
  /** Some commits of those runs did feed the series. Their archived headings say which. */
  inexact?: true;
  /** Given when a backfill first takes it on, whose progress is kept under it. Each part of a lack that is split adds a letter. */
  id?: string;
  /** A backfill is `waiting` until `onFinal` has had the windows that it would change. */
  state?: 'waiting' | 'filling';
  /** It is what a backfill could not count: so many events, and why for one. */
  failed?: { events: number; reason: string };
  /** It is no run's: its windows hold events that a void could not take out. */
  voided?: true;
}
