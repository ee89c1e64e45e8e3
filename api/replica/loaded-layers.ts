import { roleLayer, sharedLayers } from '../../core/classify/layering.ts';
import { listsClass } from '../../core/classify/members.ts';
import type { Layer } from '../../core/classify/resolve.ts';
import { WrittenParameters } from '../../core/classify/written-parameters.ts';
import type { Group } from '../../core/model/records.ts';
import type { Reader } from '../../core/values/yaml-writer.ts';

// Roles and groups as a replica holds them in memory. A change replaces the object.

export class LoadedRole {
  /** Its default parameters as JSON. They are parsed on first use, so a role that cannot be used harms no other. */
  readonly text: string;
  readonly exact: string | null;
  /** As JSON too. */
  readonly classes: string;
  private parsed: Layer | undefined;

  constructor(text: string, exact: string | null = null, classes = '{}') {
    this.text = text;
    this.exact = exact;
    this.classes = classes;
  }

  get layer(): Layer {
    this.parsed ??= roleLayer({
      default_params: JSON.parse(this.text),
      classes: JSON.parse(this.classes),
      exact: this.exact,
    });
    return this.parsed;
  }

  hasClass(name: string): boolean {
    return this.classes.toLowerCase().includes(name.toLowerCase()) && listsClass(JSON.parse(this.classes), name);
  }

  equals(other: LoadedRole | undefined): boolean {
    return this.text === other?.text && this.exact === other.exact && this.classes === other.classes;
  }
}

export const BARE_ROLE = new LoadedRole('{}');

/** The role and the groups of a node. */
export interface LoadedLayers {
  role: LoadedRole;
  /** Lowest first. */
  groups: Group[];
}

export function layersOf({ role, groups }: LoadedLayers): Layer[] {
  return sharedLayers(role.layer, groups);
}

const WRITTEN = new WeakMap<Layer, Partial<Record<Reader, WrittenParameters>>>();

/** The parameters of a layer are written once for all its nodes. */
export function writtenParameters(layer: Layer, reader: Reader): WrittenParameters {
  const written = WRITTEN.get(layer) ?? {};
  WRITTEN.set(layer, written);
  written[reader] ??= new WrittenParameters(layer.values.params ?? {}, reader);
  return written[reader];
}
