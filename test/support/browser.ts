import { chromium } from 'playwright-core';
import { expect } from 'vitest';
import { atEnd } from './lifetime.ts';
import { which } from './programs.ts';

const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** A page of real Chromium. The test fails if it asks another host, opens a dialog or breaks its content policy. */
export async function openPage(baseURL, options = {}) {
  const browser = await chromium.launch({
    executablePath: which('chromium'),
    args: QUIET,
    ignoreDefaultArgs: ['--disable-back-forward-cache'],
  });
  const page = await browser.newPage({ baseURL, ...options });
  const surprises = [];
  page.on(
    'request',
    (request) =>
      request.url().startsWith(baseURL) || request.url().startsWith('data:') || surprises.push(request.url()),
  );
  page.on('dialog', (dialog) => surprises.push(dialog.message()) && dialog.dismiss());
  page.on('console', (message) => /Content Security Policy/.test(message.text()) && surprises.push(message.text()));
  atEnd(async () => {
    await browser.close();
    expect(surprises).toEqual([]);
  });
  return page;
}

export async function signIn(page, token) {
  await page.getByLabel('Token').fill(token);
  await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
}

/** What the page says, on one line. With `path`, it goes there first. */
export async function textOf(page, path) {
  if (path) await page.goto(path);
  return (await page.locator('main').innerText()).replace(/\s+/g, ' ').trim();
}

/** Follows the first link of this name, and gives what the new page says. */
export async function follow(page, name) {
  await page.goto(
    await page
      .getByRole('link', { name })
      .first()
      .evaluate((link) => link.href),
  );
  return textOf(page);
}

export async function openSignedIn(baseURL, token, options) {
  const page = await openPage(baseURL, options);
  await page.goto('/ui/sign-in');
  await signIn(page, token);
  return page;
}
