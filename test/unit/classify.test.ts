import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { classify, classNames } from '../../core/classify/classification.ts';
import { inFinalForm, readAsPuppet } from '../../core/classify/enc-answer.ts';
import { documentOfNode, encDocument } from '../../core/classify/enc-document.ts';
import { origins } from '../../core/classify/explain.ts';
import { resolverLayer, sharedLayers } from '../../core/classify/layering.ts';
import { holds, jsonValue, someNode as someDeclaration, someParams } from '../support/arbitraries.ts';
import { layersBelow, storedNode } from '../support/records.ts';

const NODE = storedNode();
const someNode = someDeclaration.map(storedNode);

describe('resolve', () => {
  test('traces each value through the layers that gave it', () => {
    const node = storedNode({ override: 'staging', params: { a: 3 }, classes: { ntp: { server: 'x' } } });
    expect(origins(node, layersBelow({ a: 2, b: null }, { a: 1, c: 1 }))).toEqual([
      { field: 'role', value: 'roles::web', layer: 'node', overrides: [] },
      {
        field: 'environment',
        value: 'staging',
        layer: 'override',
        overrides: [{ layer: 'node', value: 'production' }],
      },
      { field: 'classes.ntp', value: 'included', layer: 'node', overrides: [] },
      { field: 'classes.ntp.server', value: 'x', layer: 'node', overrides: [] },
      {
        field: 'params.a',
        value: 3,
        layer: 'node',
        overrides: [
          { layer: 'role', value: 2 },
          { layer: 'resolver', value: 1 },
        ],
      },
      { field: 'params.b', value: null, layer: 'role', overrides: [] },
      { field: 'params.c', value: 1, layer: 'resolver', overrides: [] },
    ]);
  });

  test('merges the classes of layers key by key', () => {
    const below = { name: 'role', values: { classes: { ntp: { a: 1, b: 1 }, ssh: {} } } };
    expect(classify({ ...NODE, classes: { ntp: { b: 2 } } }, [below]).classes).toEqual([
      ['roles::web', {}],
      ['ntp', { a: 1, b: 2 }],
      ['ssh', {}],
    ]);
  });

  test('replaces a parameter as a whole', () => {
    holds(someNode, someParams, someParams, (node, defaults, resolved) => {
      expect(classify(node, layersBelow(defaults, resolved)).parameters).toEqual({
        ...resolved,
        ...defaults,
        ...node.params,
      });
    });
  });

  test('keeps a parameter that is named like a member of every object', () => {
    const params = JSON.parse('{"__proto__": 1, "constructor": 2}');
    expect(Object.entries(classify({ ...NODE, params }, layersBelow({})).parameters)).toEqual(Object.entries(params));
  });
});

describe('a classification', () => {
  test('orders the classes by name after the role', () => {
    holds(someNode, (node) => {
      const others = Object.keys(node.classes).filter((name) => name !== node.role);
      expect(classNames(classify(node, []))).toEqual([node.role, ...others.sort()]);
    });
  });

  test('in its final form is what the gate expects of it', () => {
    holds(someNode, someParams, (node, defaults) => {
      const classification = classify(node, layersBelow(defaults));
      expect(readAsPuppet(encDocument(classification, 'finalMap'))).toEqual(inFinalForm(classification));
    });
  });

  test('gives the same document when shared values are written ahead', () => {
    const params = fc.dictionary(fc.constantFrom('', 'a', 'b', 'B', '10', '9', 'enc_env', 'enc_role', 'z'), jsonValue);
    const form = fc.constantFrom('wire', 'final', 'finalMap');
    holds(
      params,
      params,
      params,
      fc.array(params, { maxLength: 3 }),
      form,
      (own, defaults, resolved, ofGroups, form) => {
        const groups = ofGroups.map((its, index) => ({ name: `g${index}`, priority: index - 1, params: its }));
        const shared = sharedLayers({ default_params: defaults }, groups);
        const node = { ...NODE, params: own };
        expect(documentOfNode(node, shared, form, resolved)).toBe(
          encDocument(classify(node, [resolverLayer(resolved), ...shared].reverse()), form),
        );
      },
    );
  });

  test('in testing names no environment, so that the agent chooses', () => {
    expect(inFinalForm(classify(storedNode({ override: 'testing' }), []))).toMatchObject({
      environment: undefined,
      parameters: { enc_env: 'testing', enc_role: ['roles::web'] },
    });
  });
});
